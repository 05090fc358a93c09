"""An error from a user's kernel, in one line that names their file and line."""

import re
import textwrap
import traceback
from collections.abc import Iterator
from pathlib import Path

from triton.compiler.errors import CompilationError

from gemm_suite.cuda.errors import CompileError

_NVRTC_ERROR = re.compile(r"^(.+)\((\d+)\): (?:catastrophic )?error\b.*?: (.*)", re.MULTILINE)


def blame(error: BaseException, file: Path) -> str:
    """The files beside `file` count as the user's too."""
    root, *_ = chain = list(_chain(error))[::-1]
    if isinstance(root, CompileError) and (first := _NVRTC_ERROR.search(str(root))):
        # A template of ours can be where an error shows, and the user's line what led there.
        own = re.search(rf"line (\d+) of {re.escape(file.name)}", str(root)[first.start() :])
        after = f", from {file.name}:{own[1]}" if own and first[1] != file.name else ""
        return f"{first[1]}:{first[2]}{after}: {first[3]}"
    places = (place for each in chain for place in _places(each, file))
    message = getattr(root, "error_message", None) or getattr(root, "msg", None) or str(root)
    cause = f"{type(root).__name__}: {message.strip()}".partition("\n")[0].removesuffix(": ")
    return next((f"{path.name}:{line}: " for path, line in places), "") + cause


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _places(error: BaseException, file: Path) -> Iterator[tuple[Path, int]]:
    """The innermost first."""
    if isinstance(error, CompilationError):
        yield from _places_in_triton(error, file)
    frames = [(x.filename, x.lineno) for x in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno))
    for name, line in reversed(frames):
        if Path(name).parent == file.parent and line:
            yield Path(name), line


def _places_in_triton(error: CompilationError, file: Path) -> Iterator[tuple[Path, int]]:
    """Triton gives only the function's text, and a line in that."""
    if not error.src:
        return
    function = [line.strip() for line in textwrap.dedent(error.src).splitlines()]
    for path in (file, *sorted(file.parent.glob("*.py"))):
        lines = [line.strip() for line in path.read_text("utf-8", "replace").splitlines()]
        for start in range(len(lines)):
            if lines[start : start + len(function)] == function:
                yield path, start + getattr(error.node, "lineno", 1)
