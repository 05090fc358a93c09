"""The library's kernel, by itself."""

from ..core.functions.standalone import StandaloneMatmul
from ..library.fitted_calls import FITTED_TILES

matmul = StandaloneMatmul(FITTED_TILES)
