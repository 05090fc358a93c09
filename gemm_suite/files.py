"""Writing a file so that no reader ever sees half of it."""

import secrets
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:  # it would name the partial file
        raise OSError(error.errno, error.strerror, str(path.parent)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
