"""The disk cache of compiled code.

An entry is one file, named by a digest of all that went into it and holding no path, so the
folder can move between machines. It ends with a checksum, and counts as absent if that fails.
Processes that race to fill an entry each rename a whole file into place.
"""

import atexit
import functools
import hashlib
import json
import os
import shutil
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
def _fallback_directory() -> Path:
    """Where entries go, until the process ends, when the cache cannot be written."""
    directory = tempfile.mkdtemp(prefix="gemm-suite-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)


_diverted: dict[Path, Path] = {}


@dataclass(frozen=True)
class Entry:
    name: str

    @classmethod
    def keyed(cls, label: str, suffix: str, **ingredients: object) -> Self:
        digest = hashlib.sha256(json.dumps(ingredients, sort_keys=True).encode()).hexdigest()
        return cls(f"{label}-{digest[:32]}{suffix}")

    def find(self) -> Path | None:
        """The intact file. Shared libraries load with the checksum in place."""
        return None if self.read() is None else self._path()

    def read(self) -> bytes | None:
        try:
            content = self._path().read_bytes()
        except OSError:
            return None
        payload, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
        return payload if checksum == self._checksum(payload) else None

    def write(self, payload: bytes) -> None:
        content, path = payload + self._checksum(payload), self._path()
        try:
            write_atomically(path, content)
        except OSError as error:
            warnings.warn(
                f"cannot write to the cache in {path.parent} ({error.strerror}), so kernels will "
                "compile again next time: set GEMM_SUITE_CACHE to a writable folder",
                stacklevel=2,
            )
            _diverted[path] = _fallback_directory() / self.name
            write_atomically(_diverted[path], content)

    def _path(self) -> Path:
        path = cache_directory() / self.name
        return _diverted.get(path, path)

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.name.encode() + payload).digest()
