"""Converts data frames, arrays, dicts and file paths to the engine's input types."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from adagrow._cells import export_arrow_stream, fill_masked_array
from adagrow._core import Frame
from adagrow.errors import InputError

Data: TypeAlias = Any
"""A pandas or Polars DataFrame, an object with an Arrow C stream, an array, a dict of columns or of
one row's values, a list of rows, a file path or a list of file paths."""

Source: TypeAlias = Frame | list[str]


def make_positional_names(column_count: int) -> list[str]:
    return [f"x{index}" for index in range(column_count)]


def is_pandas_frame(data: Data) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _get_pandas_names(data: Data, expected_names: Sequence[str] | None) -> list[Any] | None:
    """Returns the column names of `data`, or None if its columns are matched by position.

    Labels that are not strings are converted to strings. In training, 0, 1 and so on are positions.
    For a model with `expected_names`, such labels are positions if they name none of its columns.
    """
    labels: list[Any] = data.columns.tolist()
    if any(isinstance(label, str) for label in labels):
        return labels
    positions = list(range(len(labels)))
    if expected_names is None:
        return None if labels == positions else labels
    if not set(expected_names).isdisjoint(map(str, labels)):
        return labels
    if set(labels) == set(positions) and list(expected_names) == make_positional_names(len(labels)):
        return [f"x{int(label)}" for label in labels]
    return None


def _convert_pandas_frame(data: Data, expected_names: Sequence[str] | None) -> Frame | None:
    names = _get_pandas_names(data, expected_names)
    return None if names is None else Frame.from_columns(names, _iterate_pandas_columns(data))


def _iterate_pandas_columns(data: Data) -> Any:
    # `items()` builds a Series for each column, which takes longer than predicting one row.
    if hasattr(data, "_iter_column_arrays"):
        return data._iter_column_arrays()
    return (column for _, column in data.items())


def to_named_frame(data: Data, expected_names: Sequence[str] | None = None) -> Frame | None:
    """Converts `data` to a Frame, or returns None if it has no column names.

    `expected_names` are the columns of the model that will read it, if that is trained.
    """
    if type(data) is dict:
        return Frame.from_columns(data, data.values())
    if isinstance(data, np.ndarray):
        fields = data.dtype.names
        return Frame.from_columns(fields, [data[name] for name in fields]) if fields else None
    if is_pandas_frame(data):
        return _convert_pandas_frame(data, expected_names)
    if isinstance(data, list | tuple):
        is_record_list = len(data) > 0 and isinstance(data[0], Mapping)
        return Frame.from_rows([dict(row) for row in data]) if is_record_list else None
    # A mapping, or a Series that holds one row.
    if hasattr(data, "items") and not hasattr(data, "toarray"):
        row = dict(data.items())
        if not all(isinstance(name, str) for name in row):
            return None
        return to_named_frame(row if isinstance(data, Mapping) else [row])
    if hasattr(data, "__arrow_c_stream__"):
        return Frame.from_stream(export_arrow_stream(data))
    return None


def to_array(data: Data) -> np.ndarray:
    """Converts `data`, which has no column names, to an array. Masked values are missing."""
    if hasattr(data, "toarray"):
        raise InputError(
            f"sparse input is not supported: got {type(data).__name__}; convert it with toarray()"
        )
    if isinstance(data, np.ma.MaskedArray):
        return fill_masked_array(data)
    return np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)


def make_matrix_frame(data: Data, array: np.ndarray, names: Sequence[str]) -> Frame:
    """Converts `data`, whose columns are `names` by position. `array` is `to_array(data)`."""
    if is_pandas_frame(data) and data.shape[1] == len(names):
        # `array` has one dtype for all columns, which may round long integers.
        return Frame.from_columns(names, _iterate_pandas_columns(data))
    return Frame.from_matrix(array, names)


def count_sliceable_rows(data: Data) -> int:
    """Returns the row count of `data` if `slice_rows` accepts it, and otherwise 0."""
    if isinstance(data, np.ndarray):
        return len(data) if data.ndim == 2 or (data.ndim == 1 and data.dtype.names) else 0
    if type(data) is dict:
        is_sliceable = all(isinstance(x, np.ndarray) and x.ndim > 0 for x in data.values())
        lengths = set(map(len, data.values())) if is_sliceable else set()
        return lengths.pop() if len(lengths) == 1 else 0
    is_arrow_table = hasattr(data, "slice") and len(getattr(data, "shape", ())) == 2
    return len(data) if is_pandas_frame(data) or is_arrow_table else 0


def slice_rows(data: Data, start: int, stop: int) -> Data:
    """Returns a view of the rows from `start` to before `stop`."""
    if type(data) is dict:
        return {name: values[start:stop] for name, values in data.items()}
    return data.iloc[start:stop] if is_pandas_frame(data) else data[start:stop]


def to_file_paths(data: Data) -> list[str] | None:
    """Returns `data` as a list of paths, or None if it is neither a path nor a list of paths."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, list) and data and all(isinstance(x, str | os.PathLike) for x in data):
        return [os.fspath(path) for path in data]
    return None


def to_source(data: Data, names: Sequence[str] | None = None) -> Source:
    """Converts `data` to a Frame or a list of paths.

    The columns of an array are named `names`, by default x0, x1 and so on. A 1-D array is one row.
    """
    if (frame := to_named_frame(data, names)) is not None:
        return frame
    if (files := to_file_paths(data)) is not None:
        return files
    array = to_array(data)
    if array.ndim == 0:
        raise InputError(
            f"the data has type {type(data).__name__}; expected a data frame, an array or a path"
        )
    if array.ndim > 2:
        raise InputError(f"an array has {array.ndim} dimensions; expected 1, or 2 (rows, columns)")
    if array.ndim == 1:
        array = array[None]
    return make_matrix_frame(
        data, array, make_positional_names(array.shape[1]) if names is None else names
    )


def get_unflattened_names(data: Data, frame_names: list[str]) -> list[str]:
    """Returns one name per column of `data`. `frame_names` has one per field of a nested column."""
    names = getattr(data, "column_names" if "pyarrow" in type(data).__module__ else "columns", None)
    if names is None or len(names) == len(frame_names):
        return frame_names
    return [str(name) for name in names]


def find_categorical_columns(data: Data) -> list[int]:
    """Returns the indices of the columns that have an unordered categorical dtype."""
    if is_pandas_frame(data):
        is_categorical = [dtype.name == "category" and not dtype.ordered for dtype in data.dtypes]
    elif type(data).__module__.startswith("polars."):
        is_categorical = [
            dtype.base_type().__name__ in ("Categorical", "Enum") for dtype in data.dtypes
        ]
    elif type(data).__module__.startswith("pyarrow."):
        is_categorical = [not getattr(field.type, "ordered", True) for field in data.schema]
    else:
        is_categorical = []
    return [index for index, is_match in enumerate(is_categorical) if is_match]
