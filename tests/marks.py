"""What `make test` leaves to `make test-all`."""

import pytest

exhaustive = pytest.mark.exhaustive


def quick_if(is_quick, *values, **options):
    """A test's parameters, which are `exhaustive` otherwise."""
    return pytest.param(*values, marks=() if is_quick else exhaustive, **options)


def quick_among(values, *quick):
    return [quick_if(value in quick, value) for value in values]
