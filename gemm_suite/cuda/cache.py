"""The disk cache of compiled code.

An entry is one file, named by a digest of all that went into it and holding no path, so the
folder can move between machines. It ends with a checksum, and counts as absent if that fails.
Processes that race to fill an entry each rename a whole file into place.
"""

import functools
import hashlib
import json
import os
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gemm_suite.files import write_atomically

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_directory() -> Path:
    if chosen := os.environ.get("GEMM_SUITE_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gemm-suite"


@functools.cache
def _stand_in_for(directory: Path) -> tempfile.TemporaryDirectory[str]:
    """Where entries go, until the process ends, when `directory` cannot be written."""
    return tempfile.TemporaryDirectory(prefix="gemm-suite-")


@dataclass(frozen=True)
class Entry:
    name: str

    @classmethod
    def keyed(cls, label: str, suffix: str, **ingredients: object) -> Self:
        digest = hashlib.sha256(json.dumps(ingredients, sort_keys=True).encode()).hexdigest()
        return cls(f"{label}-{digest[:32]}{suffix}")

    def find(self) -> Path | None:
        """The intact file. Shared libraries load with the checksum in place."""
        return next((path for path in self._places() if self._verified(path) is not None), None)

    def read(self) -> bytes | None:
        return next(filter(None, map(self._verified, self._places())), None)

    def write(self, payload: bytes) -> Path:
        content = payload + self._checksum(payload)
        path, fallback = self._places()
        try:
            write_atomically(path, content)
        except OSError as error:
            warnings.warn(
                f"cannot write to the cache in {path.parent} ({error.strerror}), so kernels will "
                "compile again next time: set GEMM_SUITE_CACHE to a writable folder",
                stacklevel=2,
            )
            write_atomically(fallback, content)
            return fallback
        return path

    def _places(self) -> tuple[Path, Path]:
        directory = cache_directory()
        return directory / self.name, Path(_stand_in_for(directory).name) / self.name

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.name.encode() + payload).digest()

    def _verified(self, path: Path) -> bytes | None:
        try:
            content = path.read_bytes()
        except OSError:
            return None
        payload, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
        return payload if checksum == self._checksum(payload) else None
