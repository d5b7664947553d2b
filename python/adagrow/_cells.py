"""Converts cells and columns to the types that the extension reads directly.

The extension looks up this module, `convert_cell` and `convert_column` by name.
"""

import datetime
import decimal
import math
import numbers
import sys
from typing import Any

import numpy as np

from adagrow._core import Column
from adagrow.errors import InputError

# scikit-learn's estimator checks match the first clause.
_COMPLEX_DATA_MESSAGE = (
    "Complex data not supported; pass the real and imaginary parts as two columns"
)


_FRACTION_DIGIT_COUNTS = {"D": 0, "s": 0, "ms": 3, "us": 6, "ns": 9}
_DATETIME_UNIT_REPLACEMENTS = {"W": "D", "h": "s", "m": "s", "ps": "ns", "fs": "ns", "as": "ns"}
_MISSING_BOOLEAN = 2


def _is_long_integer(number: decimal.Decimal) -> bool:
    """Returns whether `number` is an integer of up to 76 digits that a float may not hold."""
    return number.is_finite() and 15 <= number.adjusted() < 76 and number == int(number)


def _normalize_datetime_unit(array: np.ndarray) -> np.ndarray:
    """Converts to a unit of `_FRACTION_DIGIT_COUNTS`, unless the unit is a month or a year."""
    unit = np.datetime_data(array.dtype)[0]
    unit = _DATETIME_UNIT_REPLACEMENTS.get(unit, unit)
    return array.astype(f"M8[{unit}]", copy=False) if unit in _FRACTION_DIGIT_COUNTS else array


def fill_masked_array(array: np.ma.MaskedArray) -> np.ndarray:
    """Returns an ordinary array with NaN, NaT or None in each masked cell."""
    mask = np.ma.getmaskarray(array)
    if not mask.any():
        return np.asarray(array)
    kind = array.dtype.kind
    filled = np.array(array, dtype=array.dtype if kind in "fMm" else object)
    filled[mask] = np.nan if kind == "f" else "NaT" if kind in "Mm" else None
    return filled


def convert_cell(cell: object) -> str | float | list[object] | None:
    """Converts `cell` to a str, int, float, bool or list, or to None if it is missing."""
    if isinstance(cell, np.ma.MaskedArray):
        return None if cell is np.ma.masked else convert_cell(fill_masked_array(cell))
    if isinstance(cell, np.ndarray):
        has_builtin_items = cell.dtype.kind in "biuOU" or cell.dtype == np.float64
        return list(cell.ravel().tolist() if has_builtin_items else cell.flat)
    if isinstance(cell, tuple):
        return list(cell)
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    pandas = sys.modules.get("pandas")
    if pandas is not None and (cell is pandas.NA or cell is pandas.NaT):
        return None
    if isinstance(cell, np.datetime64):
        return None if np.isnat(cell) else str(_normalize_datetime_unit(np.asarray(cell)))
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if isinstance(cell, np.bool_):
        return bool(cell)
    if isinstance(cell, numbers.Integral):
        return int(cell)
    if isinstance(cell, np.float32):
        return float(str(cell))  # The shortest decimal representation, as for float32 columns.
    if isinstance(cell, decimal.Decimal) and _is_long_integer(cell):
        return int(cell)
    if isinstance(cell, numbers.Real | decimal.Decimal):
        return float(cell)
    if isinstance(cell, numbers.Complex):
        raise InputError(_COMPLEX_DATA_MESSAGE)
    return str(cell)


def _convert_datetimes(array: np.ndarray, utc_offsets: np.ndarray | None = None) -> object:
    array = _normalize_datetime_unit(array)
    unit = np.datetime_data(array.dtype)[0]
    if array.ndim > 1 or unit not in _FRACTION_DIGIT_COUNTS:
        text = np.datetime_as_string(array).astype(object)
        text[np.isnat(array)] = None
        return text
    ticks = (array.astype("M8[s]") if unit == "D" else array).view(np.int64)
    return Column.from_ticks(ticks, _FRACTION_DIGIT_COUNTS[unit], unit == "D", utc_offsets)


def _convert_numpy_array(array: np.ndarray) -> object:
    kind = array.dtype.kind
    if isinstance(array, np.ma.MaskedArray):
        return fill_masked_array(array)
    if array.ndim == 0:
        return [array[()]]
    if array.ndim > 2:
        return array.reshape(len(array), math.prod(array.shape[1:]))
    if kind == "c":
        raise InputError(_COMPLEX_DATA_MESSAGE)
    if kind == "M":
        return _convert_datetimes(array)
    if kind == "m":
        return array / np.timedelta64(1, "s")
    return array.astype(np.float64 if kind == "f" else object)


def _convert_extension_array(values: Any) -> object:
    """Converts a pandas ExtensionArray to a NumPy array, a Column or an Arrow stream capsule."""
    dtype = values.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return values.__arrow_array__().__arrow_c_stream__()
    if dtype.kind == "M":
        if getattr(dtype, "tz", None) is None:
            return np.asarray(values)
        local_times = np.asarray(values.tz_localize(None))
        ticks_per_second = 10 ** _FRACTION_DIGIT_COUNTS[values.unit]
        offsets = (local_times.view(np.int64) - values.asi8) // ticks_per_second
        return _convert_datetimes(local_times, offsets.astype(np.int32))
    if dtype.name == "category":
        return Column.from_dictionary(values.categories, values.codes.astype(np.int32))
    if dtype.name == "boolean":
        return Column.from_booleans(values.to_numpy(np.uint32, na_value=_MISSING_BOOLEAN))
    if dtype.kind == "f":
        return values.to_numpy(getattr(dtype, "numpy_dtype", float), na_value=np.nan)
    if dtype.kind == "m":
        return np.asarray(values)
    return values.to_numpy(object, na_value=None)


def export_arrow_stream(data: Any) -> Any:
    """Returns the Arrow stream capsule of a table or a column."""
    polars = sys.modules.get("polars")
    if polars is not None:  # Arrow has no type for Polars' 128-bit integers.
        wide_types = (polars.Int128, polars.UInt128)
        if isinstance(data, polars.Series) and data.dtype in wide_types:
            data = data.cast(polars.String)
        elif isinstance(data, polars.DataFrame) and not set(wide_types).isdisjoint(data.dtypes):
            data = data.cast(dict.fromkeys(wide_types, polars.String))
    return data.__arrow_c_stream__()


def convert_column(values: Any) -> object:
    """Converts `values` to a list, an array, a Column or an Arrow stream capsule."""
    if isinstance(values, np.ndarray):
        return _convert_numpy_array(values)
    pandas = sys.modules.get("pandas")
    if pandas is not None:
        if isinstance(values, pandas.api.extensions.ExtensionArray):
            return _convert_extension_array(values)
        if isinstance(values, pandas.Series | pandas.Index):
            return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if hasattr(values, "columns"):
        return np.asarray(values)
    if hasattr(values, "__arrow_c_stream__"):
        return export_arrow_stream(values)
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    if isinstance(values, tuple | range):
        return list(values)
    return np.asarray(values) if hasattr(values, "__array__") else [values]
