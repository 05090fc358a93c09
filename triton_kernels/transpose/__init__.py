"""The transpose stages in reading order. Each module has a `transpose(x, *, out=None)`."""
