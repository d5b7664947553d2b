"""TensorFlow-style feature columns, for the option `feature_columns=[...]`.

The types of table columns that no feature column reads are still inferred. `**keys` accepts any
other key of a [[feature]] section, such as `separator` or `dtype`.
"""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adagrow.errors import InputError


# Pickled estimators store this class's module path, name and field names. Do not rename them.
@dataclass(frozen=True)
class FeatureColumn:
    """A feature definition, as returned by the functions of this module.

    Attributes:
        section: The keys of the equivalent [[feature]] section.
        crossed: The source features of a feature cross.
    """

    section: dict[str, Any]
    crossed: tuple["FeatureColumn", ...] = ()

    @property
    def name(self) -> str:
        """The feature's name."""
        return str(self.section["name"])

    def _derive_column(self, suffix: str, **keys: Any) -> "FeatureColumn":
        return FeatureColumn(self.section | {"name": self.name + suffix, **keys}, self.crossed)


def _make_column(kind: str, key: str, **keys: Any) -> FeatureColumn:
    return FeatureColumn({"kind": kind, "key": key, "name": key, **keys})


def numeric_column(
    key: str, shape: int | Sequence[int] = 1, default_value: float | None = None, **keys: Any
) -> FeatureColumn:
    """Returns a numeric feature that reads values of `shape` from column `key`, flattened.

    `default_value` replaces missing values. The key `normalizer` is `robust`, `log` or `none`.
    """
    size = math.prod(shape) if isinstance(shape, Sequence) else shape
    return _make_column("numeric", key, shape=size, default_value=default_value, **keys)


def bucketized_column(source_column: FeatureColumn, boundaries: Sequence[float]) -> FeatureColumn:
    """Returns a feature whose id is the count of `boundaries` <= the value of `source_column`."""
    if source_column.section["kind"] != "numeric":
        raise InputError(
            f"source_column {source_column.name!r} has kind {source_column.section['kind']!r}; "
            "bucketized_column expects a numeric_column"
        )
    return source_column._derive_column(
        "_bucketized", kind="bucketized", boundaries=boundaries, normalizer=None
    )


def categorical_column_with_vocabulary_list(
    key: str, vocabulary_list: Sequence[str | int], **keys: Any
) -> FeatureColumn:
    """Returns a categorical feature whose id is the value's index in `vocabulary_list`.

    Set `default_value` or `num_oov_buckets` to handle out-of-vocabulary values.
    """
    return _make_column("vocabulary", key, vocabulary_list=vocabulary_list, **keys)


def categorical_column_with_vocabulary_file(
    key: str, vocabulary_file: str | os.PathLike[str], **keys: Any
) -> FeatureColumn:
    """Returns a categorical feature whose id is the value's line index in `vocabulary_file`."""
    return _make_column("vocabulary", key, vocabulary_file=vocabulary_file, **keys)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, **keys: Any
) -> FeatureColumn:
    """Returns a categorical feature whose id is the value's hash modulo `hash_bucket_size`."""
    return _make_column("hashed", key, hash_bucket_size=hash_bucket_size, **keys)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None, **keys: Any
) -> FeatureColumn:
    """Returns a categorical feature whose id is the integer value, from 0 to `num_buckets` - 1."""
    return _make_column(
        "identity", key, num_buckets=num_buckets, default_value=default_value, **keys
    )


def crossed_column(
    keys: Sequence[str | FeatureColumn], hash_bucket_size: int, hash_key: int | None = None
) -> FeatureColumn:
    """Returns the hashed feature cross of `keys`, which are column names or features."""
    names = [key if isinstance(key, str) else key.name for key in keys]
    section = {"kind": "crossed", "name": "_X_".join(sorted(names)), "keys": names}
    return FeatureColumn(
        section | {"hash_bucket_size": hash_bucket_size, "hash_key": hash_key},
        tuple(key for key in keys if not isinstance(key, str)),
    )


def weighted_categorical_column(
    categorical_column: FeatureColumn, weight_feature_key: str
) -> FeatureColumn:
    """Returns `categorical_column` with each id weighted by the column `weight_feature_key`."""
    suffix = f"_weighted_by_{weight_feature_key}"
    return categorical_column._derive_column(suffix, weight_key=weight_feature_key)


def indicator_column(categorical_column: FeatureColumn) -> FeatureColumn:
    """Returns a multi-hot encoding: for each id, the sum of its weights in the row."""
    return categorical_column._derive_column("_indicator", input="indicator")


def embedding_column(
    categorical_column: FeatureColumn,
    dimension: int,
    combiner: str = "mean",
    max_norm: float | None = None,
) -> FeatureColumn:
    """Returns a learned embedding of `dimension` values. `combiner` is `sum`, `mean` or `sqrtn`."""
    keys = {"dimension": dimension, "combiner": combiner, "max_norm": max_norm}
    return categorical_column._derive_column("_embedding", input="embedding", **keys)


def _make_feature_sections(columns: Iterable[FeatureColumn]) -> list[dict[str, Any]]:
    """Returns the [[feature]] sections. A feature used only in a cross is not a network input."""
    features = list(columns)
    if not features or not all(isinstance(column, FeatureColumn) for column in features):
        raise InputError(
            "feature_columns must be None or a non-empty list of adagrow.feature_column features; "
            f"got {features!r}"
        )
    names = {column.name for column in features}
    crossed = {
        source.name: source
        for column in features
        for source in column.crossed
        if source.name not in names
    }
    cross_only_sections = [source.section | {"input": "none"} for source in crossed.values()]
    return [column.section for column in features] + cross_only_sections
