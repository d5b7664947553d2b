"""Heads define the task: they convert logits to a loss, predictions and metrics.

Every head except MultiHead accepts the keyword arguments of `Head`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from adagrow import _core
from adagrow._options import make_options
from adagrow.errors import InputError

LossFn: TypeAlias = Callable[[np.ndarray, np.ndarray], tuple[float, Any]]


# A pickled Model stores its head: this module's path, the public class names and the instance
# attributes name, _label, _width, _loss_fn, _inverse_link_fn, _keys, heads and _weights. Do not
# rename them.
class Head:
    """A head that infers its task from the label column, as the command line does.

    Args:
        label: The name of the label column, or a list of names. Labels that an input returns
            separately from the features are stored under this name.
        weight_column: The name of the column that holds the row weights.
        name: The suffix of the head's metric names. Required within a MultiHead.
        loss_fn: A custom loss. `loss_fn(labels, logits)` returns one row's loss and its gradient
            with respect to the logits.
        **options: Any other key of a [[head]] section, such as `loss_reduction` or `thresholds`.
    """

    _task: str | None = None

    def __init__(
        self,
        *,
        label: str | Sequence[str] | None = None,
        weight_column: str | Sequence[str] | None = None,
        name: str | None = None,
        loss_fn: LossFn | None = None,
        **options: Any,
    ) -> None:
        self.name = name
        self._label = label
        self._width = 1
        self._loss_fn = loss_fn
        self._inverse_link_fn: Callable[[float], float] | None = None
        self._keys = {"task": self._task, "name": name, "weight": weight_column, **options}
        make_options({"head": self._keys})

    @property
    def _label_names(self) -> list[str]:
        if self._label is not None:
            return [self._label] if isinstance(self._label, str) else list(self._label)
        prefix = f"label_{self.name}" if self.name else "label"
        return [prefix] if self._width == 1 else [f"{prefix}_{i}" for i in range(self._width)]

    def _get_weighted_heads(self) -> list[tuple["Head", float | None]]:
        """Returns a `(head, head_weight)` pair for each single-task head."""
        return [(self, None)]

    def _make_options(self, other_options: Mapping[str, Any]) -> _core.Options:
        sections = [
            {"head_weight": weight, **head._keys, "label": head._label_names}
            for head, weight in self._get_weighted_heads()
        ]
        options = make_options({**other_options, "head": sections})
        for section_index, (head, _) in enumerate(self._get_weighted_heads()):
            options.set_head_functions(
                section_index, head._loss_fn and head._compute_row_loss, head._inverse_link_fn
            )
        return options

    def _compute_row_loss(
        self, labels: Sequence[float], logits: Sequence[float]
    ) -> tuple[float, list[float]]:
        assert self._loss_fn is not None
        result = self._loss_fn(np.array(labels), np.array(logits))
        if not isinstance(result, tuple):
            raise InputError(
                f"loss_fn returned {type(result).__name__}; expected a (loss, gradient) tuple"
            )
        return float(np.sum(result[0])), np.ravel(result[1]).astype(float).tolist()

    def _add_labels(self, frame: _core.Frame, labels: Any) -> None:
        names = self._label_names
        values = np.asarray(labels)
        if values.ndim not in (1, 2) or values.size != frame.row_count * len(names):
            raise InputError(
                f"labels have shape {values.shape}; expected ({frame.row_count}, {len(names)}), "
                "the row count of the features and the label dimension of the head"
            )
        for name, column in zip(names, values.reshape(frame.row_count, len(names)).T, strict=True):
            if name in frame.names:
                raise InputError(
                    f"the features have a column {name!r}, which is also the label's name; remove "
                    "the column, or set another `label` on the head"
                )
            frame.add_column(name, column)


class _NumericHead(Head):
    def __init__(self, label_dimension: int = 1, **options: Any) -> None:
        super().__init__(**options)
        if label_dimension < 1:
            raise InputError(f"label_dimension must be at least 1; got {label_dimension}")
        self._width = label_dimension


class RegressionHead(_NumericHead):
    """Regression with the mean squared error.

    Args:
        label_dimension: The number of label columns.
        inverse_link_fn: Converts one logit to a prediction. By default the identity.
        **options: The arguments of Head.
    """

    _task = "regression"

    def __init__(
        self,
        label_dimension: int = 1,
        *,
        inverse_link_fn: Callable[[float], float] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(label_dimension, **options)
        self._inverse_link_fn = inverse_link_fn


class PoissonRegressionHead(_NumericHead):
    """Regression of `label_dimension` counts with the Poisson loss."""

    _task = "poisson"


class LogisticRegressionHead(Head):
    """Regression of a fraction in [0, 1] with the logistic loss."""

    _task = "logistic"


class QuantileHead(Head):
    """Quantile regression with the pinball loss. It has one output for each of `quantiles`."""

    _task = "quantile"

    def __init__(self, quantiles: Sequence[float] | None = None, **options: Any) -> None:
        super().__init__(quantiles=quantiles, **options)


def _resolve_vocabulary(
    n_classes: int | None, label_vocabulary: Sequence[str] | None, min_classes: int
) -> Sequence[object] | None:
    if n_classes is None:
        return label_vocabulary
    if n_classes < min_classes:
        raise InputError(f"n_classes must be at least {min_classes} for this head; got {n_classes}")
    if label_vocabulary is not None and len(label_vocabulary) != n_classes:
        raise InputError(
            f"label_vocabulary has {len(label_vocabulary)} entries; expected {n_classes}, "
            "one for each class"
        )
    return range(n_classes) if label_vocabulary is None else label_vocabulary


class BinaryClassHead(Head):
    """Binary classification.

    The positive class is the second of `label_vocabulary`, or by default of the data's classes.
    """

    _task = "binary"

    def __init__(self, *, label_vocabulary: Sequence[str] | None = None, **options: Any) -> None:
        vocabulary = label_vocabulary and _resolve_vocabulary(2, label_vocabulary, 2)
        super().__init__(label_vocabulary=vocabulary, **options)


class MultiClassHead(Head):
    """Multiclass classification, with exactly one class for each row.

    The classes are `label_vocabulary` if it is set, else 0 to `n_classes` - 1 if that is set, else
    those in the data.
    """

    _task = "multiclass"

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        label_vocabulary: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            label_vocabulary=_resolve_vocabulary(n_classes, label_vocabulary, 3), **options
        )


class MultiLabelHead(Head):
    """Multi-label classification, with any number of classes for each row.

    The labels are `n_classes` columns of 0 and 1, or a `label` column of values such as `red|blue`.
    """

    _task = "multilabel"

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        label_vocabulary: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        has_label_columns = options.get("label") is not None and label_vocabulary is None
        vocabulary = (
            None if has_label_columns else _resolve_vocabulary(n_classes, label_vocabulary, 2)
        )
        super().__init__(label_vocabulary=vocabulary, **options)
        self._width = len(vocabulary or [None])


class MultiHead(Head):
    """Multi-task learning with several heads that share every subnetwork.

    An input passes the labels as a dict keyed by head name.

    Args:
        heads: The single-task heads, each with a `name`.
        head_weights: The weight of each head's loss in the total loss.
    """

    def __init__(self, heads: Sequence[Head], head_weights: Sequence[float] | None = None) -> None:
        if not heads:
            raise InputError("heads is empty; expected at least 1 head")
        for index, head in enumerate(heads):
            if not head.name:
                raise InputError(f"heads[{index}] has no name; each head of a MultiHead needs one")
            if isinstance(head, MultiHead):
                raise InputError(f"heads[{index}] is a MultiHead; expected a single-task head")
        if head_weights is not None and len(head_weights) != len(heads):
            raise InputError(
                f"head_weights has {len(head_weights)} entries; expected {len(heads)}, one per head"
            )
        super().__init__(name="_".join(str(head.name) for head in heads))
        self.heads = tuple(heads)
        self._weights = [None] * len(heads) if head_weights is None else list(head_weights)

    def _get_weighted_heads(self) -> list[tuple[Head, float | None]]:
        return list(zip(self.heads, self._weights, strict=True))

    def _add_labels(self, frame: _core.Frame, labels: Any) -> None:
        for head in self.heads:
            if not hasattr(labels, "keys"):
                raise InputError(
                    f"labels have type {type(labels).__name__}; expected a dict keyed by head name"
                )
            if head.name not in labels:
                raise InputError(
                    f"labels have no entry for head {head.name!r}; got keys {list(labels.keys())}"
                )
            head._add_labels(frame, labels[head.name])
