"""Replays the architecture that an earlier search found, for example on new data."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    """The `replay_config` of an Estimator.

    Attributes:
        best_ensemble_indices: For each iteration, the index of the candidate ensemble to select.
    """

    best_ensemble_indices: Sequence[int] | None = None
