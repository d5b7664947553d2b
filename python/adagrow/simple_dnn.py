"""AdaNet's `simple_dnn` search space: fully connected networks of increasing depth."""

from collections.abc import Sequence

from adagrow import _core
from adagrow._calls import set_fields
from adagrow.errors import InputError
from adagrow.feature_column import FeatureColumn
from adagrow.optimizers import Optimizer, _make_native_train_op
from adagrow.run_config import RunConfig


def _make_dnn_style(
    optimizer: Optimizer | None, dropout: float, activation: str | None
) -> _core.DnnStyle:
    if not 0 <= dropout < 1:
        raise InputError(f"dropout must be in [0, 1); got {dropout}")
    train_op = optimizer and _make_native_train_op(optimizer)
    return set_fields(_core.DnnStyle(), train_op=train_op, dropout=dropout, activation=activation)


class Generator:
    """Generates two networks per iteration: one as deep as the last member, one a layer deeper.

    Args:
        feature_columns: Explicit feature definitions. By default all column types are inferred.
        optimizer: By default Adam.
        layer_size: The number of units in each hidden layer.
        initial_num_layers: The hidden layer count of the first iteration's shallower network.
        learn_mixture_weights: Whether `optimizer` also trains the mixture weights.
        dropout: The fraction of hidden units to drop during training.
    """

    def __init__(
        self,
        feature_columns: Sequence[FeatureColumn] | None = None,
        optimizer: Optimizer | None = None,
        layer_size: int = 32,
        initial_num_layers: int = 0,
        learn_mixture_weights: bool = False,
        dropout: float = 0,
    ) -> None:
        if layer_size < 1:
            raise InputError(f"layer_size must be at least 1; got {layer_size}")
        if initial_num_layers < 0:
            raise InputError(f"initial_num_layers must be at least 0; got {initial_num_layers}")
        self._feature_columns = feature_columns
        self._generator = _core.Generator.make_simple_dnn(
            layer_size,
            initial_num_layers,
            learn_mixture_weights,
            _make_dnn_style(optimizer, dropout, None),
        )

    def _to_native(self, _config: RunConfig) -> _core.Generator:
        return self._generator
