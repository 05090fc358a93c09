"""What a lesson says of itself, and how its code differs from another's."""

import difflib
import re
from pathlib import Path

_OPENING = re.compile(r'\A(?:""".*?"""\n|(?://[^\n]*\n)+)', re.DOTALL)
_IMPORT = re.compile(r"^(?:import .*|from (?!\.[st]\d)\S+ import (?:\([^)]*\)|.*))\n", re.MULTILINE)


def opening(path: Path) -> str:
    """The comment or docstring that a kernel's file starts with."""
    found = _OPENING.match(path.read_text("utf-8"))
    return re.sub(r'^// ?|"""', "", found[0] if found else "", flags=re.MULTILINE).strip()


def code_lines(path: Path) -> list[str]:
    """Without the opening, and without imports but for those from other lessons."""
    return _IMPORT.sub("", _OPENING.sub("", path.read_text("utf-8"))).strip().splitlines()


def source_diff(before: Path, after: Path) -> list[str]:
    """A file that builds on the other is shown whole, if that is shorter."""
    old, new = code_lines(before), code_lines(after)
    diff = list(difflib.unified_diff(old, new, before.name, after.name, n=2, lineterm=""))
    if len(new) < len(diff) and any(before.stem in line for line in new):
        return [f"+++ {after.name}, which builds on {before.name}", *(f"+{x}" for x in new)]
    return diff
