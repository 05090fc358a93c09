"""The cost model's prices: the built-in ones, and those that `gemm-suite tune` fitted to a GPU."""

import functools
import hashlib
import json
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .cost import Prices
from .warp_cost import WarpPrices

PRICES_FILE = Path(__file__).with_name("prices.json")
FORMAT_VERSION = 1
BUILT_IN = "built-in"

_KINDS = {frozenset(kind._fields): kind for kind in (Prices, WarpPrices)}


class PriceList(NamedTuple):
    by_kernel: Mapping[str, Any]
    source: str = BUILT_IN


@functools.cache
def load_prices(path: Path = PRICES_FILE) -> dict[str, Any]:
    return _parsed(json.loads(path.read_bytes()))


@functools.cache
def prices_for(gpu_name: str) -> PriceList:
    """Read once in a process, so that a call's choice never changes."""
    if not gpu_name:
        return PriceList(load_prices())
    path = tuned_file(gpu_name)
    try:
        return PriceList(load_prices() | _tuned(path.read_bytes(), gpu_name), str(path))
    except FileNotFoundError:
        return PriceList(load_prices())
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        cause = error if isinstance(error, _Outdated) else f"it is damaged ({error!r})"
        advice = "Using the built-in prices: run `gemm-suite tune` again, or delete it."
        warnings.warn(f"{path} cannot be used: {cause}. {advice}", RuntimeWarning, stacklevel=2)
        return PriceList(load_prices())


def slug(gpu_name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", gpu_name.lower()).strip("-")


def tuned_file(gpu_name: str) -> Path:
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "gemm-suite"
    folder = Path(os.environ.get("GEMM_SUITE_PRICES") or settings).expanduser()
    return folder / f"{slug(gpu_name)}.json"


def as_tuned_file(gpu_name: str, prices: Mapping[str, Any]) -> bytes:
    by_kernel = {name: own._asdict() for name, own in prices.items()}
    return json.dumps(_heading(gpu_name) | {"prices": by_kernel}, indent=1).encode() + b"\n"


class _Outdated(ValueError):
    pass


def _heading(gpu_name: str) -> dict[str, object]:
    """The built-in prices are fitted again whenever a kernel or the model changes."""
    model = hashlib.sha256(json.dumps(load_prices()).encode()).hexdigest()[:16]
    return {"format_version": FORMAT_VERSION, "gpu": gpu_name, "model": model}


def _tuned(content: bytes, gpu_name: str) -> dict[str, Any]:
    document = json.loads(content)
    for name, value in _heading(gpu_name).items():
        if document[name] != value:
            raise _Outdated(f"its {name} is {document[name]!r}, not {value!r}")
    prices = _parsed(document["prices"])
    for name, own in prices.items():
        if type(own) is not type(load_prices()[name]) or not all(0 < x < 1e9 for x in own):
            raise ValueError(f"the prices of {name}")
    return prices


def _parsed(by_kernel: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _KINDS[frozenset(own)](**own) for name, own in by_kernel.items()}
