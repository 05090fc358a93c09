// Inline PTX has no arrays, so each of wgmma's accumulators must be named, and then bound.
#pragma once

// clang-format off
#define WGMMA_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define WGMMA_NAMES_16 WGMMA_NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define WGMMA_NAMES_24 WGMMA_NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define WGMMA_NAMES_32 WGMMA_NAMES_24 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_NAMES_40 WGMMA_NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define WGMMA_NAMES_48 WGMMA_NAMES_40 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define WGMMA_NAMES_56 WGMMA_NAMES_48 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define WGMMA_NAMES_64 WGMMA_NAMES_56 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_NAMES_72 WGMMA_NAMES_64 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define WGMMA_NAMES_80 WGMMA_NAMES_72 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define WGMMA_NAMES_88 WGMMA_NAMES_80 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define WGMMA_NAMES_96 WGMMA_NAMES_88 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define WGMMA_NAMES_104 WGMMA_NAMES_96 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define WGMMA_NAMES_112 WGMMA_NAMES_104 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define WGMMA_NAMES_120 WGMMA_NAMES_112 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define WGMMA_NAMES_128 WGMMA_NAMES_120 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define WGMMA_FOUR(i) "+f"(acc[i]), "+f"(acc[i + 1]), "+f"(acc[i + 2]), "+f"(acc[i + 3])
#define WGMMA_EIGHT(i) WGMMA_FOUR(i), WGMMA_FOUR(i + 4)
#define WGMMA_ACC_8 WGMMA_EIGHT(0)
#define WGMMA_ACC_16 WGMMA_ACC_8, WGMMA_EIGHT(8)
#define WGMMA_ACC_24 WGMMA_ACC_16, WGMMA_EIGHT(16)
#define WGMMA_ACC_32 WGMMA_ACC_24, WGMMA_EIGHT(24)
#define WGMMA_ACC_40 WGMMA_ACC_32, WGMMA_EIGHT(32)
#define WGMMA_ACC_48 WGMMA_ACC_40, WGMMA_EIGHT(40)
#define WGMMA_ACC_56 WGMMA_ACC_48, WGMMA_EIGHT(48)
#define WGMMA_ACC_64 WGMMA_ACC_56, WGMMA_EIGHT(56)
#define WGMMA_ACC_72 WGMMA_ACC_64, WGMMA_EIGHT(64)
#define WGMMA_ACC_80 WGMMA_ACC_72, WGMMA_EIGHT(72)
#define WGMMA_ACC_88 WGMMA_ACC_80, WGMMA_EIGHT(80)
#define WGMMA_ACC_96 WGMMA_ACC_88, WGMMA_EIGHT(88)
#define WGMMA_ACC_104 WGMMA_ACC_96, WGMMA_EIGHT(96)
#define WGMMA_ACC_112 WGMMA_ACC_104, WGMMA_EIGHT(104)
#define WGMMA_ACC_120 WGMMA_ACC_112, WGMMA_EIGHT(112)
#define WGMMA_ACC_128 WGMMA_ACC_120, WGMMA_EIGHT(120)

// For each N: N, and the numbers of the six operands that follow the accumulators.
#define WGMMA_FOR_EACH_N(X) \
  X(16, 8, 9, 10, 11, 12, 13) X(32, 16, 17, 18, 19, 20, 21) \
  X(48, 24, 25, 26, 27, 28, 29) X(64, 32, 33, 34, 35, 36, 37) \
  X(80, 40, 41, 42, 43, 44, 45) X(96, 48, 49, 50, 51, 52, 53) \
  X(112, 56, 57, 58, 59, 60, 61) X(128, 64, 65, 66, 67, 68, 69) \
  X(144, 72, 73, 74, 75, 76, 77) X(160, 80, 81, 82, 83, 84, 85) \
  X(176, 88, 89, 90, 91, 92, 93) X(192, 96, 97, 98, 99, 100, 101) \
  X(208, 104, 105, 106, 107, 108, 109) X(224, 112, 113, 114, 115, 116, 117) \
  X(240, 120, 121, 122, 123, 124, 125) X(256, 128, 129, 130, 131, 132, 133)
// clang-format on
