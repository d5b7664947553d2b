"""Reads an Estimator input function into a table or a list of files."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from adagrow import _tables
from adagrow._calls import call_with_keywords
from adagrow.errors import InputError
from adagrow.heads import Head

InputFn: TypeAlias = Callable[..., Any] | _tables.Data
"""A table, a `(features, labels)` pair, file paths, or an iterator over tables or such pairs; or a
function that takes any of `mode`, `params` and `config` and returns one of those."""

# Batches are held in memory, so an iterator that exceeds either limit is treated as infinite.
_MAX_BATCHES = 1_000_000
_MAX_CELLS = 250_000_000


@dataclass
class InputData:
    source: _tables.Source
    batch_size: int | None = None
    """Row count of the first batch, or None if the input was not an iterator."""
    is_exhausted: bool = True
    """False if reading stopped at the batch limit and not at the end of the iterator."""


def _to_labeled_source(value: Any, head: Head) -> _tables.Source:
    features, labels = value if isinstance(value, tuple) and len(value) == 2 else (value, None)
    source = _tables.to_source(features)
    if labels is not None:
        if isinstance(source, list):
            raise InputError(
                "the input returned file paths together with labels; expected only the paths, "
                "with the label column in the files"
            )
        head._add_labels(source, labels)
    return source


def _concatenate_batches(batches: Iterator[Any], head: Head, max_batches: int | None) -> InputData:
    data: InputData | None = None
    batch_count = 0
    for batch_count, batch in enumerate(itertools.islice(batches, max_batches), 1):
        frame = _to_labeled_source(batch, head)
        if isinstance(frame, list):
            raise InputError(
                f"batch {batch_count} of the input is a file path; expected a table. "
                "To read files, return all their paths as one list"
            )
        if data is None:
            data, combined, column_count = (
                InputData(frame, frame.row_count),
                frame,
                len(frame.names),
            )
        else:
            combined.extend(frame)
        if batch_count > _MAX_BATCHES or combined.row_count * column_count > _MAX_CELLS:
            raise InputError(
                f"the input iterator is not exhausted after {batch_count:,} batches "
                f"({combined.row_count * column_count:,} cells); at most {_MAX_BATCHES:,} "
                f"batches and {_MAX_CELLS:,} cells are held in memory. Yield one pass over the "
                "data and set `epochs`, or pass files and set `stream`"
            )
    if data is None:
        raise InputError("the input iterator yielded no batches; expected at least 1")
    data.is_exhausted = batch_count != max_batches
    return data


def read_input(
    input_fn: InputFn, head: Head, max_batches: int | None, available_arguments: Mapping[str, Any]
) -> InputData:
    """Calls `input_fn` with the `available_arguments` it accepts, and reads up to `max_batches`."""
    value = call_with_keywords(input_fn, **available_arguments) if callable(input_fn) else input_fn
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = iter(value)
    if isinstance(value, Iterator) and not hasattr(value, "__arrow_c_stream__"):
        return _concatenate_batches(value, head, max_batches)
    if value is None:
        raise InputError("input_fn returned None; expected a table or a (features, labels) pair")
    return InputData(_to_labeled_source(value, head))
