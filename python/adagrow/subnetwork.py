"""Custom search spaces: a Generator returns Builders, and each Builder defines one subnetwork."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from adagrow import _core, layers
from adagrow._calls import call_with_keywords, require_type, select_arguments
from adagrow._core import MaterializedReport as MaterializedReport
from adagrow.ensemble import Ensemble, _get_previous_ensemble
from adagrow.errors import InputError
from adagrow.optimizers import Optimizer, _make_native_train_op
from adagrow.optimizers import TrainOpSpec as TrainOpSpec
from adagrow.run_config import RunConfig

Scalars: TypeAlias = Mapping[str, bool | int | float | str]
PerHead: TypeAlias = layers.Tensor | Mapping[str, layers.Tensor]


def _validate_scalars(values: Scalars | None, field_name: str) -> dict[str, Any]:
    if not isinstance(values, Mapping | None):
        raise InputError(f"{field_name} must be a dict; got {type(values).__name__}")
    scalars = {k: v.item() if isinstance(v, np.generic) else v for k, v in (values or {}).items()}
    for key, value in scalars.items():
        if not isinstance(key, str) or not isinstance(value, int | float | str):
            raise InputError(
                f"{field_name}[{key!r}] has type {type(value).__name__}; expected string keys with "
                "bool, int, float or str values, which can be stored with the model"
            )
    return scalars


@dataclass(frozen=True)
class Subnetwork:
    """A network definition, as returned by `Builder.build_subnetwork`.

    Attributes:
        last_layer: The tensor that matrix mixture weights multiply. For a MultiHead, it may be a
            dict keyed by head name.
        logits: A tensor of width `logits_dimension`. It must be a dict if `last_layer` is one.
        complexity: The factor of `adanet_lambda` in the penalty: a number, or a function of a
            batch's last layer.
        shared: Scalar values to pass to the generator and builders of later iterations.
        persisted_tensors: AdaNet's deprecated name for `shared`.
        hparams: Scalar values to record in the model's report.
    """

    last_layer: PerHead
    logits: PerHead
    complexity: float | Callable[[np.ndarray], float]
    shared: Scalars | None = None
    persisted_tensors: Scalars | None = None
    hparams: Scalars | None = None

    def __post_init__(self) -> None:
        for name in ("last_layer", "logits", "complexity"):
            if getattr(self, name) is None:
                raise InputError(f"Subnetwork.{name} is required; got None")
        if isinstance(self.logits, Mapping) != isinstance(self.last_layer, Mapping):
            raise InputError(
                "logits and last_layer must both be dicts or both be tensors; got "
                f"{type(self.logits).__name__} and {type(self.last_layer).__name__}"
            )
        for name in ("shared", "persisted_tensors", "hparams"):
            _validate_scalars(getattr(self, name), name)

    def _to_native(self, network: _core.Network) -> _core.Subnetwork:
        graph = layers._GraphBuilder(network)

        def add_tensors(tensors: PerHead) -> Any:
            if isinstance(tensors, Mapping):
                return {head: add_tensors(tensor) for head, tensor in tensors.items()}
            return graph.add_tensor(
                require_type(tensors, layers.Tensor, "each of logits and last_layer")
            )

        last_layer, logits = add_tensors(self.last_layer), add_tensors(self.logits)
        native = _core.Subnetwork(network, logits, last_layer)
        native.shared = _validate_scalars(self.persisted_tensors, "") | _validate_scalars(
            self.shared, ""
        )
        native.hparams = _validate_scalars(self.hparams, "")
        if callable(self.complexity):
            native.set_complexity_fn(self.complexity)
        else:
            native.set_complexity(float(self.complexity))
        for name, initial_value in graph.initial_weights.items():
            native.set_initial_weights(name, initial_value)
        return native


@dataclass(frozen=True)
class Report:
    """Values that a builder passes to the generator of later iterations.

    It requires an Estimator with a ReportMaterializer. Each field is a dict of scalars.
    """

    hparams: Scalars = field(default_factory=dict)
    attributes: Scalars = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._to_native()

    def _to_native(self) -> _core.BuilderReport:
        return _core.BuilderReport(
            _validate_scalars(self.hparams, "hparams"),
            _validate_scalars(self.attributes, "attributes"),
            {name: float(value) for name, value in self.metrics.items()},
        )


class Summary:
    """Collects a subnetwork's scalar summaries for TensorBoard."""

    def __init__(self) -> None:
        self._scalars: dict[str, float | Callable[..., float]] = {}

    def scalar(self, name: str, value: float | Callable[..., float]) -> None:
        """Records `value`: a number, or a function of a batch's `logits`, `last_layer` or both."""
        if callable(value):
            select_arguments(value, {"logits": None, "last_layer": None})
        self._scalars[name] = value

    def _compute_scalars(self, logits: np.ndarray, last_layer: np.ndarray) -> dict[str, float]:
        batch = {"logits": logits, "last_layer": last_layer}
        return {
            name: float(call_with_keywords(value, **batch) if callable(value) else value)
            for name, value in self._scalars.items()
        }


class Builder(abc.ABC):
    """Base class for defining and training one candidate subnetwork.

    Each method receives only the arguments that its signature names, so it may omit any. AdaNet's
    parameters that do not apply here, such as `labels`, `iteration_step` and `var_list`, are also
    accepted, and are None. The engine applies dropout only during training.
    """

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The builder's name, which must be unique within an iteration."""

    @abc.abstractmethod
    def build_subnetwork(self, *args: Any, **kwargs: Any) -> Subnetwork:
        """Returns a Subnetwork defined with `adagrow.layers`.

        Args:
            features: The input features, to pass to `layers.input_layer`.
            logits_dimension: The width of the logits; for a MultiHead, a dict keyed by head name.
            summary: A Summary, which records scalars for TensorBoard.
            previous_ensemble: An Ensemble, or None in the first iteration.
            config: The RunConfig.
        """

    @abc.abstractmethod
    def build_subnetwork_train_op(
        self, *args: Any, **kwargs: Any
    ) -> Optimizer | TrainOpSpec | None:
        """Returns the subnetwork's Optimizer or TrainOpSpec, or None to leave it untrained.

        It may take any of `subnetwork`, `loss`, `summary` and `previous_ensemble`.
        """

    def build_subnetwork_report(self) -> Report | None:
        """Optional. Returns a Report for the generator of later iterations."""
        return None

    def build_mixture_weights_train_op(self, *args: Any, **kwargs: Any) -> Any:
        """Optional. Returns the train op for the mixture weights, or None to leave them untrained.

        It overrides the ensembler's optimizer in candidates in which this subnetwork is new.
        """
        return NotImplemented

    def prune_previous_ensemble(self, previous_ensemble: Ensemble) -> Sequence[int] | None:
        """Optional. Returns the indices of the previous members to keep with this subnetwork.

        None keeps all members.
        """
        return None


class _BuilderAdapter:
    """Adapts a Builder to the engine's callbacks, for one iteration."""

    def __init__(self, builder: Builder, config: RunConfig) -> None:
        self._builder = builder
        self._available_arguments: dict[str, Any] = dict.fromkeys(
            ("labels", "iteration_step", "loss", "var_list", "subnetwork", "logits")
        )
        self._available_arguments.update(features=layers.Features(), training=True, config=config)
        self._available_arguments.update(summary=Summary(), previous_ensemble=None)

    def build(self, context: _core.BuildContext) -> _core.Subnetwork:
        heads = dict(context.heads)
        summary = Summary()
        self._available_arguments.update(
            logits_dimension=heads if len(heads) > 1 else context.logits_dimension,
            summary=summary,
            previous_ensemble=_get_previous_ensemble(context),
        )
        result = call_with_keywords(self._builder.build_subnetwork, **self._available_arguments)
        subnetwork = require_type(result, Subnetwork, "the result of build_subnetwork")
        self._available_arguments["subnetwork"] = subnetwork
        native = subnetwork._to_native(context.make_network())
        if summary._scalars:
            native.set_summaries(summary._compute_scalars)
        return native

    def make_train_op(self, _context: _core.BuildContext) -> _core.TrainOp:
        method = self._builder.build_subnetwork_train_op
        return _make_native_train_op(call_with_keywords(method, **self._available_arguments))

    def make_report(self) -> _core.BuilderReport:
        return (self._builder.build_subnetwork_report() or Report())._to_native()

    def make_mixture_train_op(self) -> _core.TrainOp | None:
        train_op = call_with_keywords(
            self._builder.build_mixture_weights_train_op, **self._available_arguments
        )
        return None if train_op is NotImplemented else _make_native_train_op(train_op)

    def prune(self, previous: _core.Ensemble) -> list[int] | None:
        kept_indices = (
            self._builder.prune_previous_ensemble(Ensemble(previous)) if previous.members else None
        )
        return None if kept_indices is None else list(kept_indices)


def _make_native_builder(builder: Builder, config: RunConfig) -> _core.Builder:
    adapter = _BuilderAdapter(require_type(builder, Builder, "each subnetwork builder"), config)
    name = require_type(builder.name, str, "Builder.name")
    return _core.Builder.from_callbacks(
        name,
        adapter.build,
        adapter.make_train_op,
        adapter.make_report,
        adapter.make_mixture_train_op,
        adapter.prune,
    )


class Generator(abc.ABC):
    """Base class for search spaces, which generate each iteration's candidate builders."""

    @abc.abstractmethod
    def generate_candidates(self, *args: Any, **kwargs: Any) -> Sequence[Builder]:
        """Returns the iteration's builders, which must depend only on the arguments.

        An override may take any subset of the arguments.

        Args:
            previous_ensemble: An Ensemble, or None in the first iteration.
            iteration_number: The zero-based index of the iteration.
            previous_ensemble_reports: The MaterializedReports of the previous ensemble's members.
            all_reports: The MaterializedReports of all earlier iterations. Both lists require a
                ReportMaterializer.
            config: The RunConfig.
        """

    def _to_native(self, config: RunConfig) -> _core.Generator:
        def generate_builders(
            context: _core.BuildContext, previous_reports: Sequence[Any], all_reports: Sequence[Any]
        ) -> list[_core.Builder]:
            builders = call_with_keywords(
                self.generate_candidates,
                previous_ensemble=_get_previous_ensemble(context),
                iteration_number=context.iteration_number,
                previous_ensemble_reports=previous_reports,
                all_reports=all_reports,
                config=config,
            )
            return [_make_native_builder(builder, config) for builder in builders or ()]

        return _core.Generator.from_callback(generate_builders)


class SimpleGenerator(Generator):
    """A Generator that returns the same `subnetwork_builders` in every iteration."""

    def __init__(self, subnetwork_builders: Sequence[Builder]) -> None:
        self._builders = list(subnetwork_builders)

    def generate_candidates(self) -> Sequence[Builder]:
        """Returns the builders that were passed to the constructor."""
        return self._builders
