"""Estimators from other libraries as ensemble candidates.

Fitted estimators stay in Python. The model directory stores only a token for each one.
"""

import secrets
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from adagrow import _core
from adagrow.errors import InputError, MissingMemberError

MEMBER_NAME_PREFIX = "external_"
_MAX_ONE_HOT_CARDINALITY = 32
_CANCELLATION_POLL_SECONDS = 0.05


# Pickles store the module path, class names and field names of FoldModel and ExternalMember.
# Do not rename them.
@dataclass
class FoldModel:
    """An external estimator fitted on the training rows of one cross-validation fold.

    Attributes:
        estimator: The fitted estimator.
        numbers: The count of numeric features, which are the first columns of the input matrix.
        levels: The cardinality of each categorical feature. Their codes are the next columns.
        classes: The class count, or 0 for regression.
        seen_classes: The class indices that occur in the fold's training rows.
    """

    estimator: Any
    numbers: int
    levels: list[int]
    classes: int
    seen_classes: np.ndarray | None = None

    def encode_features(self, columns: np.ndarray) -> np.ndarray:
        """Returns `columns` with category codes one-hot encoded, or scaled above 32 categories.

        Most estimators would treat the raw codes as ordered numbers.
        """
        parts = [columns[:, : self.numbers]]
        for index, cardinality in enumerate(self.levels, self.numbers):
            codes = columns[:, index, None]
            is_one_hot = cardinality <= _MAX_ONE_HOT_CARDINALITY
            parts.append(codes == np.arange(cardinality) if is_one_hot else codes / cardinality)
        parts.append(columns[:, self.numbers + len(self.levels) :])
        return np.hstack(parts, dtype=np.float32)

    def fit(self, columns: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        """Fits the estimator. `weights` is passed as `sample_weight` only if it is not constant."""
        if self.classes:
            self.seen_classes, labels = np.unique(labels.astype(int), return_inverse=True)
        fit_keywords = {"sample_weight": weights} if np.ptp(weights) > 0 else {}
        self.estimator.fit(self.encode_features(columns), labels, **fit_keywords)

    def predict(self, columns: np.ndarray) -> np.ndarray:
        """Returns [rows, outputs] values or probabilities; of two classes, only the second's."""
        features = self.encode_features(columns)
        if not self.classes:
            return np.asarray(self.estimator.predict(features)).reshape(len(features), -1)
        probabilities = np.zeros((len(features), self.classes))
        probabilities[:, self.seen_classes] = self.estimator.predict_proba(features)
        return probabilities[:, 1:] if self.classes == 2 else probabilities


@dataclass
class ExternalMember:
    """The fitted fold models of one external candidate, keyed by their stored tokens."""

    folds: dict[int, FoldModel] = field(default_factory=dict, repr=False)

    @property
    def estimators(self) -> list[Any]:
        """The fitted clones of the candidate, one for each fold."""
        return [fold.estimator for fold in self.folds.values()]


def _find_fold_model(members: Mapping[str, ExternalMember], name: str, token: int) -> FoldModel:
    name = name.removeprefix(MEMBER_NAME_PREFIX)
    member = members.get(name)
    if isinstance(member, ExternalMember) and token in member.folds:
        return member.folds[token]
    reason = "it was not supplied" if member is None else "the supplied one is from another run"
    raise MissingMemberError(
        f"external member {name!r} is not stored in the model directory, and {reason}; pass the "
        "trained model's `external_members` as `members`, or train again with `overwrite`"
    )


def make_layer_kind(members: Mapping[str, ExternalMember]) -> _core.LayerKind:
    """Returns the layer kind that predicts with `members`, including entries added later."""

    def validate_member(name: str, token: int) -> None:
        _find_fold_model(members, name, token)

    def predict(name: str, token: int, columns: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(
            _find_fold_model(members, name, token).predict(columns), np.float32
        )

    return _core.LayerKind.make_external(validate_member, predict)


def _run_cancellable(function: Callable[[], None], is_cancelled: Callable[[], bool]) -> bool:
    """Runs `function`, and returns False if `is_cancelled()` became true before it finished.

    Another library's `fit` cannot be interrupted, so it runs on a daemon thread that is abandoned
    on cancellation.
    """
    future: Future[None] = Future()

    def run_function() -> None:
        try:
            function()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function, daemon=True).start()
    while not wait([future], _CANCELLATION_POLL_SECONDS).done:
        if is_cancelled():
            return False
    future.result()
    return True


def _clone_with_seed(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    copy = clone(estimator, safe=False)
    for name, value in (copy.get_params() if hasattr(copy, "set_params") else {}).items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            copy.set_params(**{name: seed % 2**31})
    return copy


def make_builder(name: str, estimator: Any, members: dict[str, ExternalMember]) -> _core.Builder:
    """Returns a builder that fits a clone of `estimator` on each fold and adds it to `members`."""
    if not hasattr(estimator, "fit"):
        raise InputError(
            f"candidate {name!r} of type {type(estimator).__name__} has no `fit` method; "
            "expected a scikit-learn-style estimator"
        )

    def fit(task: _core.ExternalTask) -> int | None:
        method = "predict_proba" if task.class_count else "predict"
        if not hasattr(estimator, method):
            raise InputError(
                f"candidate {name!r} of type {type(estimator).__name__} has no `{method}` method, "
                f"which {'classification' if task.class_count else 'regression'} requires"
            )
        model = FoldModel(
            _clone_with_seed(estimator, task.seed),
            task.numeric_feature_count,
            task.cardinalities,
            task.class_count,
        )
        training_data = task.take_columns(), task.get_labels()[:, 0], task.get_weights()[:, 0]
        try:
            if not _run_cancellable(partial(model.fit, *training_data), task.is_cancelled):
                return None
        except Exception as error:
            error.add_note(f"Raised while adagrow was fitting candidate {name!r}.")
            raise
        token = secrets.randbits(64)
        members.setdefault(name, ExternalMember()).folds[token] = model
        return token

    return _core.Builder.make_external(MEMBER_NAME_PREFIX + name, make_layer_kind(members), fit)


def name_candidates(candidates: Any) -> dict[str, Any]:
    """Returns `candidates` as a dict. List entries are named by class name and index."""
    if isinstance(candidates, Mapping):
        return dict(candidates)
    if hasattr(candidates, "fit"):
        candidates = [candidates]
    return {f"{type(entry).__name__}{i}": entry for i, entry in enumerate(candidates or [])}
