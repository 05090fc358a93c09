"""Facts about the kernels' source files."""

import hashlib
from pathlib import Path

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String

PACKAGE = Path(__file__).parent.parent


def kernel_sources_digest() -> str:
    """Tells whether a saved run was made with these kernels, even without git."""
    digest = hashlib.sha256()
    for folder in ("cuda_src", "triton_kernels", "registry"):
        for path in sorted((PACKAGE / folder).rglob("*")):
            if path.suffix in (".cu", ".cuh", ".py", ".json"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def lines_of_code(path: Path) -> int:
    return len(code_of(path.read_text("utf-8"), path.name))


def code_of(source: str, file_name: str) -> list[str]:
    """Its lines, without blank ones, comments and docstrings."""
    code, lexer = "", get_lexer_for_filename(file_name.lower())
    for kind, text in lexer.get_tokens(source):
        is_prose = kind in (Comment.Single, Comment.Multiline, String.Doc)
        code += "\n" * text.count("\n") if is_prose else text
    return [line for line in code.splitlines() if line.strip()]
