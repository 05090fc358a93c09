"""The library's kernel, by itself."""

from ..core.functions.standalone import StandaloneMatmul
from ..library.split_k import CLUSTER_SPLIT_K

matmul = StandaloneMatmul(CLUSTER_SPLIT_K)
