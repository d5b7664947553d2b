"""Optimizer configurations. They are immutable: each model keeps its own optimizer state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from adagrow import _core
from adagrow._calls import make_positional_adapter, require_type, set_fields
from adagrow.errors import InputError
from adagrow.hooks import SessionRunHook, _make_native_hooks

Loss: TypeAlias = Callable[..., tuple[float, Any]]
"""A custom loss. It takes any of a batch's `logits`, `labels`, `weights` and `ensemble_logits` (the
previous ensemble's), and returns the loss and its gradient with respect to `logits`. Regression
labels are standardized."""


@dataclass(frozen=True)
class Optimizer:
    """Base class of the optimizers. A field that is None takes the engine's default.

    Attributes:
        learning_rate: The peak learning rate.
        weight_decay: Decoupled weight decay for AdamW; an L2 penalty for the other optimizers.
        schedule: The learning rate schedule: `constant`, `linear`, `cosine` or `exponential`.
        warmup: The fraction of training during which the learning rate rises to its peak.
        averaging: The decay rate of the exponential moving average of the weights.
        beta1: The decay rate of Adam's first moment, or the momentum of Momentum.
        beta2: The decay rate of Adam's second moment.
        epsilon: A constant added to the update's denominator for numerical stability.
        initial_accumulator: The initial sum of squared gradients of Adagrad and Ftrl.
        l1: The L1 regularization strength of Ftrl.
    """

    _kind: ClassVar[str] = "adamw"

    learning_rate: float = 0.001
    weight_decay: float | None = None
    schedule: str | None = None
    warmup: float | None = None
    averaging: float | None = None
    beta1: float | None = None
    beta2: float | None = None
    epsilon: float | None = None
    initial_accumulator: float | None = None
    l1: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not value >= 0:
                raise InputError(f"{name} must be at least 0; got {value}")
        self._to_native()

    def _to_native(self) -> _core.Optimizer:
        return set_fields(_core.Optimizer(), kind=self._kind, **vars(self))

    def minimize(self, loss: Loss | None = None, var_list: None = None) -> "TrainOpSpec":
        """Returns a train op that updates all weights to minimize `loss`, by default the head's."""
        if var_list is not None:
            raise InputError(
                f"var_list must be None, because all weights are trained; got {var_list!r}"
            )
        return TrainOpSpec(self, loss=loss)


class SGD(Optimizer):
    """Stochastic gradient descent."""

    _kind = "sgd"


class Momentum(Optimizer):
    """Stochastic gradient descent with momentum `beta1`."""

    _kind = "momentum"


class Adagrad(Optimizer):
    """Adagrad, which scales each weight's update by its accumulated squared gradients."""

    _kind = "adagrad"


class Adam(Optimizer):
    """Adam, which uses moving averages of the gradient and of its square."""

    _kind = "adam"


class AdamW(Optimizer):
    """Adam with decoupled weight decay."""


class Ftrl(Optimizer):
    """FTRL (Follow the Regularized Leader)."""

    _kind = "ftrl"


@dataclass(frozen=True)
class TrainOpSpec:
    """The training configuration of a subnetwork.

    Attributes:
        train_op: An Optimizer, or the result of its `minimize`. None leaves the weights untrained.
        chief_hooks: Equivalent to `hooks`.
        hooks: Hooks that receive this subnetwork's step and loss. A stop request ends only this
            subnetwork's training.
        loss: A custom loss that replaces the head's, for example for distillation.
        against_ensemble: Whether the subnetwork fits the previous ensemble's residual.
        batch_size: The batch size. Applies only to k-fold training, where subnetworks do not share
            batches.
        epochs: The maximum number of epochs. Applies only to k-fold training.
        patience: The early stopping patience, in epochs without a lower validation loss. Applies
            only to k-fold training.
    """

    train_op: "Optimizer | TrainOpSpec | None"
    chief_hooks: Sequence[SessionRunHook] = ()
    hooks: Sequence[SessionRunHook] = ()
    loss: Loss | None = None
    against_ensemble: bool | None = None
    batch_size: int | None = None
    epochs: int | None = None
    patience: int | None = None


def _make_native_train_op(train_op: Optimizer | TrainOpSpec | None) -> _core.TrainOp:
    if train_op is None:
        return _core.TrainOp()
    if not isinstance(train_op, TrainOpSpec):
        optimizer = require_type(train_op, Optimizer, "a train op")
        return set_fields(_core.TrainOp(), optimizer=optimizer._to_native())
    native = _make_native_train_op(train_op.train_op)
    if train_op.loss is not None:
        native.set_loss(_wrap_batch_loss(train_op.loss))
    return set_fields(
        native,
        hooks=native.hooks
        + _make_native_hooks([*(train_op.chief_hooks or ()), *(train_op.hooks or ())]),
        against_ensemble=train_op.against_ensemble,
        batch_size=train_op.batch_size,
        epochs=train_op.epochs,
        patience=train_op.patience,
    )


def _wrap_batch_loss(loss: Loss) -> Callable[..., tuple[float, np.ndarray]]:
    call_loss = make_positional_adapter(loss, "logits", "labels", "weights", "ensemble_logits")

    def compute_loss(*batch: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = call_loss(*batch)
        return float(value), np.array(gradient, np.float32, order="C", ndmin=2)

    return compute_loss
