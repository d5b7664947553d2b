"""Layers for `Builder.build_subnetwork`. They define a graph, which the engine runs without Python.

Example:
    x = layers.input_layer(features)
    hidden = layers.dense(x, 64, activation="relu", dropout=0.1)
    logits = layers.dense(hidden, logits_dimension)
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from adagrow import _core
from adagrow._calls import require_type, set_fields
from adagrow.errors import InputError

_AddLayerFn: TypeAlias = Callable[[_core.Network, str, list[_core.Value]], _core.Value]


class Features:
    """A placeholder for the table's columns after type inference, scaling and encoding."""


class Tensor:
    """A symbolic tensor of shape [rows, width]. `+` adds two tensors of equal width."""

    def __init__(
        self,
        kind: str,
        add_layer: _AddLayerFn,
        inputs: Sequence["Tensor"] = (),
        name: str | None = None,
    ) -> None:
        self._kind = kind
        self._add_layer = add_layer
        self._inputs = [require_type(tensor, Tensor, f"each input of {kind}") for tensor in inputs]
        self._name = name
        self._initial_weights: dict[str, np.ndarray] = {}

    def __add__(self, other: "Tensor") -> "Tensor":
        return add([self, other])


def input_layer(
    features: Features,
    *,
    embedding: str = "none",
    embedding_width: int | None = None,
    category_width: int | None = None,
    category_dropout: float | None = None,
    scale_numbers: bool = False,
    name: str | None = None,
) -> Tensor:
    """Returns the concatenation of the numeric features and the categorical embeddings.

    Args:
        features: The `features` argument of `build_subnetwork`.
        embedding: The embedding of numeric features: `none`, `periodic` or `piecewise-linear`.
        embedding_width: The width of each numeric feature's embedding.
        category_width: The width of each categorical feature's embedding.
        category_dropout: The fraction of categorical values treated as unseen during training.
        scale_numbers: Whether to learn a scale for each numeric feature.
        name: The layer's name.
    """
    require_type(features, Features, "input_layer: features")
    options = set_fields(
        _core.InputOptions(),
        embedding=embedding,
        embedding_width=embedding_width,
        category_width=category_width,
        category_dropout=category_dropout,
        scale_numbers=scale_numbers,
    )
    return Tensor(
        "inputs", lambda network, layer_name, _: network.add_inputs(options, layer_name), name=name
    )


def dense(
    inputs: Tensor | Features,
    units: int,
    activation: str | None = None,
    *,
    dropout: float = 0,
    gain: float | None = None,
    kernel: Any = None,
    bias: Any = None,
    name: str | None = None,
) -> Tensor:
    """Returns a fully connected layer: dropout(activation(inputs @ kernel + bias)).

    Args:
        inputs: A Tensor, or Features, to which a default `input_layer` is applied.
        units: The output width.
        activation: `relu`, `selu`, `silu`, `mish` or `tanh`. By default none.
        dropout: The fraction of units to drop during training.
        gain: Sets the kernel's initial standard deviation to gain / sqrt(input width). By default
            Glorot initialization is used.
        kernel: The initial kernel, of shape [input width, units]. It overrides `gain`.
        bias: The initial bias. By default zeros.
        name: The layer's name, used by `FrozenSubnetwork.layer` and by warm starts.
    """
    if units < 1:
        raise InputError(f"dense: units must be at least 1; got {units}")
    if not 0 <= dropout < 1:
        raise InputError(f"dense: dropout must be in [0, 1); got {dropout}")
    options = set_fields(_core.DenseOptions(), activation=activation, dropout=dropout, gain=gain)
    tensor = Tensor(
        "dense",
        lambda network, layer_name, values: network.add_dense(
            layer_name, values[0], units, options
        ),
        [input_layer(inputs) if isinstance(inputs, Features) else inputs],
        name,
    )
    for parameter, initial_value in (("kernel", kernel), ("bias", bias)):
        if initial_value is not None:
            tensor._initial_weights[parameter] = np.array(
                initial_value, np.float32, order="C", ndmin=2
            )
    return tensor


def concat(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Returns the concatenation of `inputs` along the width axis."""
    return Tensor("concat", _core.Network.add_concat, inputs, name)


def add(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Returns the element-wise sum of `inputs`, which must have equal widths."""
    return Tensor("add", _core.Network.add_sum, inputs, name)


def multiply(first: Tensor, second: Tensor, name: str | None = None) -> Tensor:
    """Returns the element-wise product of `first` and `second`."""
    return Tensor(
        "multiply",
        lambda network, layer_name, values: network.add_product(layer_name, *values),
        [first, second],
        name,
    )


def gate(logits: Tensor, experts: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Returns a mixture of experts: the sum of `experts`, weighted by the softmax of `logits`."""
    return Tensor(
        "gate",
        lambda network, layer_name, values: network.add_gate(layer_name, values[0], values[1:]),
        [logits, *experts],
        name,
    )


def embeddings(
    features: Features, width: int = 16, *, dropout: float = 0, name: str | None = None
) -> Tensor:
    """Returns the concatenated embeddings of the sparse features.

    The sparse features are the feature columns with ids and, when streaming, the categorical
    columns.

    Args:
        features: The `features` argument of `build_subnetwork`.
        width: The embedding width of features that have no `dimension`.
        dropout: The fraction of ids treated as unseen during training.
        name: The layer's name.
    """
    require_type(features, Features, "embeddings: features")

    def add_layer(
        network: _core.Network, layer_name: str, _inputs: list[_core.Value]
    ) -> _core.Value:
        groups = network.add_field_embeddings(layer_name, width, dropout)
        return groups[0] if len(groups) == 1 else network.add_concat(layer_name, groups)

    return Tensor("embeddings", add_layer, name=name)


def pairs(vectors: Tensor, name: str | None = None) -> Tensor:
    """Returns a factorization machine's interaction term: the sum of all pairwise products.

    `vectors` is the result of `embeddings`, whose features must have equal widths.
    """
    return Tensor(
        "pairs",
        lambda network, layer_name, values: network.add_factorization_machine(
            layer_name, values[0]
        ),
        [vectors],
        name,
    )


def wide(features: Features, units: int, *, dropout: float = 0, name: str | None = None) -> Tensor:
    """Returns a linear model with `units` outputs on the sparse features of `embeddings`."""
    require_type(features, Features, "wide: features")
    return Tensor(
        "wide",
        lambda network, layer_name, _: network.add_wide_linear(layer_name, units, dropout),
        name=name,
    )


def _link_frozen_layer(member: _core.Member, layer_name: str) -> Tensor:
    return Tensor("link", lambda network, _name, _values: member.link_into(network, layer_name))


class _GraphBuilder:
    """Adds tensors to a native network in topological order, each only once."""

    def __init__(self, network: _core.Network) -> None:
        self.network = network
        self.initial_weights: dict[str, np.ndarray] = {}
        self._values: dict[Tensor, _core.Value] = {}
        self._counts: Counter[str] = Counter()

    def add_tensor(self, tensor: Tensor) -> _core.Value:
        if tensor not in self._values:
            inputs = [self.add_tensor(source) for source in tensor._inputs]
            count = self._counts[tensor._kind]
            self._counts[tensor._kind] += tensor._name is None
            name = tensor._name or (f"{tensor._kind}_{count}" if count else tensor._kind)
            self._values[tensor] = tensor._add_layer(self.network, name, inputs)
            self.initial_weights |= {
                f"{name}/{key}": weights for key, weights in tensor._initial_weights.items()
            }
        return self._values[tensor]
