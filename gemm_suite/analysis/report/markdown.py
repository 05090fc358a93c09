"""Markdown in which all that comes from a saved run stays text."""

import re
from collections.abc import Iterable, Sequence

# An underscore inside a word, as in a stage's name, is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])")


def escape(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(escape, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)
