"""Exporters, which save evaluated models under `<model_dir>/export/<name>`."""

import abc
import os
import posixpath
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from adagrow import _core
from adagrow.errors import InputError

if TYPE_CHECKING:
    from adagrow.estimator import Estimator

Metrics: TypeAlias = Mapping[str, float]


class Exporter(abc.ABC):
    """Base class for custom exporters."""

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The name of the exporter's subdirectory of `<model_dir>/export`."""

    @abc.abstractmethod
    def export(
        self,
        estimator: "Estimator",
        export_path: str,
        checkpoint_path: str,
        eval_result: Metrics,
        is_the_final_export: bool,
    ) -> str | os.PathLike[str] | None:
        """Called after each evaluation, and once more when training ends.

        Args:
            estimator: The Estimator that is being trained.
            export_path: The directory `<model_dir>/export/<name>`.
            checkpoint_path: The evaluated checkpoint.
            eval_result: The evaluation's metrics.
            is_the_final_export: Whether this is the call at the end of training.

        Returns:
            The path of the export, or None if nothing was exported.
        """

    def _to_native(self, estimator: "Estimator") -> _core.Exporter:
        def export(run: _core.RunState, metrics: Metrics, is_final: bool) -> str | None:
            export_directory = posixpath.join(run.model_dir, "export", self.name)
            checkpoint = posixpath.join(run.model_dir, f"model.ckpt-{run.global_step}")
            written_path = self.export(estimator, export_directory, checkpoint, metrics, is_final)
            return None if written_path is None else os.fspath(written_path)

        return _core.Exporter.from_callback(self.name, export)


class BuiltInExporter:
    """Base class of LatestExporter, BestExporter and FinalExporter."""

    def __init__(self, name: str, native: _core.Exporter) -> None:
        self.name = name
        self._exporter = native

    def _to_native(self, _estimator: "Estimator") -> _core.Exporter:
        return self._exporter


def _validate_exports_to_keep(exports_to_keep: int | None) -> int | None:
    if exports_to_keep is not None and exports_to_keep < 1:
        raise InputError(f"exports_to_keep must be at least 1 or None; got {exports_to_keep}")
    return exports_to_keep


class LatestExporter(BuiltInExporter):
    """Exports after each evaluation, and keeps the latest `exports_to_keep` (all if None)."""

    def __init__(self, name: str = "latest", *, exports_to_keep: int | None = 5) -> None:
        super().__init__(
            name, _core.Exporter.make_latest(name, _validate_exports_to_keep(exports_to_keep))
        )


class BestExporter(BuiltInExporter):
    """Exports the model when it is strictly better than this exporter's latest export.

    Args:
        name: The name of the exporter's subdirectory.
        compare_fn: `compare_fn(best, current)` takes two dicts of metrics, and returns whether
            `current` is better.
        metric: The metric to compare if there is no `compare_fn`. By default the loss.
        metric_bigger: Whether higher values of `metric` are better.
        exports_to_keep: The number of exports to keep. None keeps all.
    """

    def __init__(
        self,
        name: str = "best_exporter",
        *,
        compare_fn: Callable[[Metrics, Metrics], bool] | None = None,
        metric: str = "",
        metric_bigger: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        compare = (
            None if compare_fn is None else lambda best, current: bool(compare_fn(best, current))
        )
        export_limit = _validate_exports_to_keep(exports_to_keep)
        super().__init__(
            name, _core.Exporter.make_best(name, metric, metric_bigger, compare, export_limit)
        )


class FinalExporter(BuiltInExporter):
    """Exports the final model when training ends, including after early stopping."""

    def __init__(self, name: str = "final") -> None:
        super().__init__(name, _core.Exporter.make_final(name))
