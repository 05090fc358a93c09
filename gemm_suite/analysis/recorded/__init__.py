"""The H200's published run and counters. They are links into results/, and ship in the package."""

import csv
import functools
from collections.abc import Mapping
from pathlib import Path

from ..counters import Counters, metrics_of
from ..runs import Run, load_run


@functools.cache
def recorded_run() -> Run:
    return load_run(Path(__file__).with_name("published.json"))


@functools.cache
def recorded_counters() -> Mapping[str, Counters]:
    """By benchmark id."""
    with Path(__file__).with_name("counters.csv").open(encoding="utf-8", newline="") as file:
        return {x["id"]: Counters(x["kernel"], metrics_of(x)) for x in csv.DictReader(file)}
