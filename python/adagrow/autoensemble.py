"""AutoEnsembleEstimator, which builds an ensemble from a pool of candidate models."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from adagrow import _core, external
from adagrow._calls import call_with_keywords, set_fields
from adagrow._inputs import InputFn
from adagrow.ensemble import AllStrategy, GrowStrategy
from adagrow.errors import InputError
from adagrow.estimator import Estimator
from adagrow.heads import Head
from adagrow.optimizers import Optimizer
from adagrow.run_config import RunConfig
from adagrow.simple_dnn import _make_dnn_style
from adagrow.subnetwork import Builder, _make_native_builder

Pool: TypeAlias = Mapping[str, Any] | Sequence[Any]

_DEFAULT_FOLD_COUNT = 4


@dataclass(frozen=True)
class DNNEstimator:
    """A fully connected network for a `candidate_pool`.

    Attributes:
        hidden_units: The width of each hidden layer.
        optimizer: By default Adam.
        activation: The activation function of the hidden layers.
        dropout: The dropout rate of the hidden layers.
    """

    hidden_units: Sequence[int]
    optimizer: Optimizer | None = None
    activation: str = "relu"
    dropout: float = 0


@dataclass(frozen=True)
class LinearEstimator:
    """A linear model for a `candidate_pool`. The default `optimizer` is Adam."""

    optimizer: Optimizer | None = None


@dataclass(frozen=True)
class AutoEnsembleSubestimator:
    """An entry of a `candidate_pool` with its own training settings.

    Attributes:
        estimator: A DNNEstimator, a LinearEstimator or a Builder.
        train_input_fn: A training input for this candidate only, for example for bagging.
        prediction_only: Whether its weights are frozen.
        sample: The size of a bootstrap sample to train on, as a multiple of its input's row count.
        epochs: The number of passes after which it stops training, while other candidates continue.
        use_last_layer: Whether matrix mixture weights multiply its last layer, not its logits.
    """

    estimator: Any
    train_input_fn: InputFn = None
    prediction_only: bool = False
    sample: float | None = None
    epochs: int | None = None
    use_last_layer: bool = False


class _PoolGenerator:
    def __init__(self, owner: "AutoEnsembleEstimator", pool: Pool | Callable[..., Pool]) -> None:
        self._owner = owner
        self._pool = pool

    def _make_entries(self, config: RunConfig, iteration_number: int) -> list[_core.PoolEntry]:
        pool = self._pool
        if callable(pool):
            pool = call_with_keywords(pool, config=config, iteration_number=iteration_number)
        if isinstance(pool, Mapping):
            return [self._make_entry(pool[name], config, name, "") for name in sorted(pool)]
        return [
            self._make_entry(candidate, config, "", str(index))
            for index, candidate in enumerate(pool)
        ]

    def _make_entry(
        self, candidate: Any, config: RunConfig, name: str, name_suffix: str
    ) -> _core.PoolEntry:
        if callable(candidate) and not hasattr(candidate, "fit"):
            candidate = candidate(config)
        subestimator = (
            candidate
            if isinstance(candidate, AutoEnsembleSubestimator)
            else AutoEnsembleSubestimator(candidate)
        )
        name = name or type(subestimator.estimator).__name__ + name_suffix
        if hasattr(subestimator.estimator, "fit"):
            settings = dataclasses.replace(subestimator, estimator=None)
            if subestimator is candidate and settings != AutoEnsembleSubestimator(None):
                raise InputError(
                    f"candidate {name!r} is an external estimator, which is trained by k-fold "
                    "cross-validation; expected the defaults for train_input_fn, prediction_only, "
                    "sample, epochs and use_last_layer"
                )
            members = self._owner.external_members
            entry = _core.PoolEntry(external.make_builder(name, subestimator.estimator, members))
            return set_fields(entry, name=external.MEMBER_NAME_PREFIX + name)
        entry = _core.PoolEntry(_make_builder(subestimator.estimator, name, config))
        if (
            subestimator.train_input_fn is not None
            or subestimator.sample is not None
            or subestimator.epochs is not None
        ):
            rows = self._owner._read_auxiliary_input(subestimator.train_input_fn, None, "train")
            entry.set_train_input(rows, subestimator.sample, subestimator.epochs)
        return set_fields(
            entry,
            name=name,
            prediction_only=subestimator.prediction_only,
            use_last_layer=subestimator.use_last_layer,
        )

    def _to_native(self, config: RunConfig) -> _core.Generator:
        return _core.Generator.make_pool(lambda iteration: self._make_entries(config, iteration))


def _make_builder(model: object, name: str, config: RunConfig) -> _core.Builder:
    if isinstance(model, LinearEstimator):
        model = DNNEstimator([], model.optimizer)
    if isinstance(model, DNNEstimator):
        style = _make_dnn_style(model.optimizer, model.dropout, model.activation)
        return _core.Builder.make_dnn(name, list(model.hidden_units), style)
    if isinstance(model, Builder):
        return _make_native_builder(model, config)
    raise InputError(
        f"candidate_pool: {name!r} has type {type(model).__name__}; expected a DNNEstimator, a "
        "LinearEstimator, a Builder or a scikit-learn-style estimator"
    )


class AutoEnsembleEstimator(Estimator):
    """An Estimator whose candidates in each iteration are the models of a pool.

    Each candidate is trained from scratch and has a complexity of 0. A pool that contains
    scikit-learn-style estimators is trained by k-fold cross-validation, so `folds` (by default 4)
    replaces `max_iteration_steps`. By default it then runs one iteration, which can add any number
    of the pool's models to the ensemble.

    Args:
        head: A head from `adagrow.heads`.
        candidate_pool: A dict or a list, or a function that takes any of `config` and
            `iteration_number` and returns one. An entry is a DNNEstimator, a LinearEstimator, a
            Builder, a scikit-learn-style estimator, an AutoEnsembleSubestimator, or a function
            that takes the RunConfig and returns one of those.
        max_iteration_steps: The number of training steps in each iteration.
        **options: The other arguments of Estimator.
    """

    def __init__(
        self,
        head: Head,
        candidate_pool: Pool | Callable[..., Pool],
        max_iteration_steps: int | None = None,
        **options: Any,
    ) -> None:
        if not callable(candidate_pool):
            entries = external.name_candidates(candidate_pool).values()
            models = [
                entry.estimator if isinstance(entry, AutoEnsembleSubestimator) else entry
                for entry in entries
            ]
            for model in models:
                if not callable(model) and not hasattr(model, "fit"):
                    _make_builder(model, "entry", RunConfig())
            if any(hasattr(model, "fit") for model in models):
                strategies = [GrowStrategy(), AllStrategy()]
                defaults = {
                    "folds": _DEFAULT_FOLD_COUNT,
                    "max_iterations": 1,
                    "ensemble_strategies": strategies,
                }
                options = defaults | options
        generator: Any = _PoolGenerator(self, candidate_pool)
        super().__init__(head, generator, max_iteration_steps, **options)
