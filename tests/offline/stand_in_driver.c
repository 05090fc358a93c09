// As much of libcuda as Triton's loader and launchers call. It runs nothing, and records launches.
#include <cuda.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  uint64_t blocks, cluster, pdl, first_address;
} Launch;

Launch launches[256];
int launch_count, unload_count;
// Of the last launch, for a test that has written down its parameters' sizes.
int parameter_bytes[128], last_block[2];
char last_parameters[128][128];
static char is_loaded[256];
static uintptr_t module_count;

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  is_loaded[++module_count] = 1;
  *module = (CUmodule)module_count;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  is_loaded[(uintptr_t)module] = 0;
  ++unload_count;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = (CUfunction)module;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  if (!is_loaded[(uintptr_t)function]) return CUDA_ERROR_INVALID_HANDLE;
  Launch launch = {config->gridDimX, 1, 0, *(uint64_t*)arguments[0]};
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const CUlaunchAttribute* x = &config->attrs[i];
    if (x->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) launch.cluster = x->value.clusterDim.x;
    if (x->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) launch.pdl = 1;
  }
  launches[launch_count++] = launch;
  for (int i = 0; parameter_bytes[i]; ++i) {
    memcpy(last_parameters[i], arguments[i], parameter_bytes[i]);
  }
  last_block[0] = config->blockDimX, last_block[1] = config->sharedMemBytes;
  return CUDA_SUCCESS;
}

// A map starts with its address, so `first_address` also serves kernels that take one.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  const uint64_t described[] = {type | rank << 8 | interleave << 16 | swizzle << 24,
                                promotion | fill << 8 | steps[0] << 16 | steps[1] << 24};
  *map = (CUtensorMap){{(uint64_t)address, described[0], described[1]}};
  for (unsigned i = 0; i < rank; ++i) {
    map->opaque[3 + 2 * i] = sizes[i] | (uint64_t)box[i] << 32;
    map->opaque[4 + 2 * i] = i ? strides[i - 1] : 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  map->opaque[0] = (uint64_t)address;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* result, CUpointer_attribute name, CUdeviceptr address) {
  *(CUdeviceptr*)result = address;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* result, CUdevice_attribute name, CUdevice device) {
  *result = name == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? 232448 : 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* result, CUfunction_attribute name, CUfunction function) {
  *result = name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = "the function is not loaded";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13020;
  return CUDA_SUCCESS;
}

// The others only succeed. The linker gives this function their names.
CUresult succeed(void) { return CUDA_SUCCESS; }
