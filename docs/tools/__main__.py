"""Rewrites the generated parts of the tutorial. With --check it only says which are stale."""

import sys

from cogapp import Cog

from . import drawings
from .blocks import PAGES

_PROLOGUE = "from docs.tools.blocks import lesson"


def main(check: bool) -> int:
    pages = sorted(map(str, PAGES.glob("*.md")))
    mode = "--check" if check else "-r"
    status = Cog().main(["cog", mode, "-P", "--verbosity=1", "-p", _PROLOGUE, *pages])
    for name in drawings.stale():
        print(f"{name} is stale" if check else f"Drawing {name}")
        if check:
            status = 1
        else:
            drawings.draw(name)
    return int(status or 0)


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv[1:]))
