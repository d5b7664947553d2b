"""Ensembles, the strategies that propose candidate ensembles, and ensemblers."""

import abc
import enum
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adagrow import _core, layers
from adagrow._calls import require_type, set_fields
from adagrow.errors import InputError
from adagrow.optimizers import Optimizer


class FrozenSubnetwork:
    """A trained member of an ensemble. Its tensors can be inputs of a new subnetwork.

    Attributes:
        name: `t{iteration_number}_{builder_name}`.
        builder_name: The name of the Builder that built it.
        iteration_number: The iteration that trained it.
        complexity: Its complexity in the AdaNet penalty.
        shared: The `shared` values of its Subnetwork. `persisted_tensors` is the same dict.
        logits: Its logits tensor.
        last_layer: Its last layer's tensor.
    """

    def __init__(self, member: _core.Member) -> None:
        self._member = member
        self.name: str = member.name
        self.builder_name: str = member.builder_name
        self.iteration_number: int = member.iteration
        self.complexity: float = member.complexity
        self.shared: dict[str, bool | int | float | str] = member.shared
        self.persisted_tensors = self.shared
        self.logits = self.layer("logits")
        self.last_layer = self.layer("last_layer")

    def layer(self, name: str) -> layers.Tensor:
        """Returns the frozen output tensor of the layer called `name`."""
        return layers._link_frozen_layer(self._member, name)


@dataclass(frozen=True)
class WeightedSubnetwork:
    """An ensemble member (`subnetwork`) and its mixture weight (`weight`)."""

    name: str
    iteration_number: int
    weight: np.ndarray
    subnetwork: FrozenSubnetwork


class Ensemble:
    """The ensemble of the previous iteration, as generators and builders receive it.

    Attributes:
        name: The name of the selected candidate.
        loss: The head's loss.
        adanet_loss: The loss plus the complexity penalty.
        logits: The ensemble's frozen logits, which can be an input of a new subnetwork.
        bias: The bias that is added to the weighted sum.
        subnetworks: The members as FrozenSubnetworks, oldest first.
        weighted_subnetworks: The members with their mixture weights, in the same order.
    """

    def __init__(self, native: _core.Ensemble) -> None:
        self.name: str = native.name
        self.loss: float = native.loss
        self.adanet_loss: float = native.adanet_loss
        self.logits = layers._link_frozen_layer(native.mixture, "logits")
        self.bias = np.array(native.get_bias())
        self.subnetworks = [FrozenSubnetwork(member) for member in native.members]
        self.weighted_subnetworks = [
            WeightedSubnetwork(
                member.name, member.iteration_number, np.array(native.get_weight(index)), member
            )
            for index, member in enumerate(self.subnetworks)
        ]


def _get_previous_ensemble(context: _core.BuildContext) -> Ensemble | None:
    native = context.previous_ensemble
    return None if native is None else Ensemble(native)


@dataclass(frozen=True, eq=False)
class BuilderHandle:
    """Identifies a builder of the current iteration or of a previous member, for a Strategy."""

    name: str


@dataclass(frozen=True)
class Candidate:
    """A candidate ensemble: new builders, and the previous ensemble's builders to keep."""

    name: str
    subnetwork_builders: Sequence[BuilderHandle]
    previous_ensemble_subnetwork_builders: Sequence[BuilderHandle] | None = None


def _find_builder_indices(
    selected: Sequence[BuilderHandle] | None, available: list[BuilderHandle]
) -> list[int]:
    for builder in selected or ():
        if builder not in available:
            raise InputError(
                f"a Candidate contains {builder!r}; expected one of the handles passed to "
                f"generate_ensemble_candidates, named {[handle.name for handle in available]}"
            )
    return [available.index(builder) for builder in selected or ()]


class Strategy(abc.ABC):
    """Base class for strategies, which choose the sets of subnetworks to try as ensembles."""

    @abc.abstractmethod
    def generate_ensemble_candidates(
        self,
        subnetwork_builders: Sequence[BuilderHandle],
        previous_ensemble_subnetwork_builders: Sequence[BuilderHandle],
    ) -> Sequence[Candidate]:
        """Returns the candidate ensembles, each with at least one of `subnetwork_builders`.

        `previous_ensemble_subnetwork_builders` is empty in the first iteration.
        """

    def _to_native(self) -> _core.Strategy:
        def propose_candidates(
            names: Sequence[str], previous: _core.Ensemble
        ) -> list[_core.Proposal]:
            new_builders = [BuilderHandle(name) for name in names]
            previous_builders = [BuilderHandle(member.builder_name) for member in previous.members]
            return [
                _core.Proposal(
                    require_type(candidate, Candidate, "each candidate of a Strategy").name,
                    _find_builder_indices(candidate.subnetwork_builders, new_builders),
                    _find_builder_indices(
                        candidate.previous_ensemble_subnetwork_builders, previous_builders
                    ),
                )
                for candidate in self.generate_ensemble_candidates(
                    list(new_builders), list(previous_builders)
                )
            ]

        return _core.Strategy.from_callback(propose_candidates)


class _BuiltInStrategy(Strategy):
    _kind: str

    def generate_ensemble_candidates(
        self,
        subnetwork_builders: Sequence[BuilderHandle],
        previous_ensemble_subnetwork_builders: Sequence[BuilderHandle] | None,
    ) -> Sequence[Candidate]:
        """Returns this strategy's candidate ensembles for the new and previous builders."""
        new_builders, previous_builders = (
            subnetwork_builders,
            previous_ensemble_subnetwork_builders or (),
        )
        native = getattr(_core.Strategy, f"make_{self._kind}")()
        return [
            Candidate(
                proposal.name,
                [new_builders[i] for i in proposal.new_builders],
                [previous_builders[index] for index in proposal.kept_members],
            )
            for proposal in native.propose(
                [builder.name for builder in new_builders], len(previous_builders)
            )
        ]


class SoloStrategy(_BuiltInStrategy):
    """Proposes each new subnetwork as an ensemble by itself."""

    _kind = "solo"


class GrowStrategy(_BuiltInStrategy):
    """Proposes one candidate for each new subnetwork, added to the previous ensemble."""

    _kind = "grow"


class AllStrategy(_BuiltInStrategy):
    """Proposes one candidate with the previous ensemble's members and all new subnetworks."""

    _kind = "all"


class PruneStrategy:
    """Like GrowStrategy, but removes the previous member that has the smallest weight."""

    def _to_native(self) -> _core.Strategy:
        return _core.Strategy.make_prune()


class MixtureWeightType(enum.StrEnum):
    """The shape of a member's mixture weight: a scalar, one value per logit, or a matrix."""

    SCALAR = "scalar"
    VECTOR = "vector"
    MATRIX = "matrix"


class Ensembler:
    """Base class of the built-in ensemblers, which combine members. Custom ones require C++."""

    name: str
    _native: _core.Ensembler


class ComplexityRegularizedEnsembler(Ensembler):
    """AdaNet's ensembler: logits = bias + sum(w * member), with an L1 penalty on each weight w.

    The penalty is sum((adanet_lambda * complexity + adanet_beta) * |w|).

    Args:
        optimizer: Trains the mixture weights. If None, they keep their initial values.
        mixture_weight_type: The shape of each member's weight.
        mixture_weight_initializer: The initial weight. By default a uniform average.
        warm_start_mixture_weights: Whether previous members start from their previous weights.
        adanet_lambda: The L1 penalty per unit of complexity.
        adanet_beta: The L1 penalty that applies to every member.
        use_bias: Whether to add a bias to the logits.
        name: The ensembler's name.
    """

    def __init__(
        self,
        optimizer: Optimizer | None = None,
        mixture_weight_type: MixtureWeightType | str = MixtureWeightType.SCALAR,
        mixture_weight_initializer: float | None = None,
        warm_start_mixture_weights: bool = False,
        adanet_lambda: float = 0,
        adanet_beta: float = 0,
        use_bias: bool = False,
        name: str = "complexity_regularized",
    ) -> None:
        options = set_fields(
            _core.RegularizedOptions(),
            optimizer=optimizer and require_type(optimizer, Optimizer, "optimizer")._to_native(),
            mixture_weight_type=str(mixture_weight_type),
            mixture_weight_initializer=mixture_weight_initializer,
            warm_start_mixture_weights=warm_start_mixture_weights,
            adanet_lambda=adanet_lambda,
            adanet_beta=adanet_beta,
            use_bias=use_bias,
            name=name,
        )
        self.name = name
        self._native = _core.Ensembler.make_regularized(options)


class MeanEnsembler(Ensembler):
    """Averages the members' logits; with `add_mean_last_layer_predictions`, also last layers."""

    def __init__(self, name: str = "mean", add_mean_last_layer_predictions: bool = False) -> None:
        self.name = name
        self._native = _core.Ensembler.make_mean(add_mean_last_layer_predictions, name)


class ExactEnsembler(Ensembler):
    """Solves for non-negative mixture weights on out-of-fold logits.

    It minimizes the objective of ComplexityRegularizedEnsembler, and requires k-fold
    cross-validation.
    """

    def __init__(
        self, adanet_lambda: float = 0, adanet_beta: float = 0, name: str = "exact"
    ) -> None:
        self.name = name
        self._native = _core.Ensembler.make_exact(adanet_lambda, adanet_beta, name)
