"""Estimator and its specs: training, evaluation, prediction and export in a model directory."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from adagrow import _core, _inputs, _tables, external, replay, simple_dnn
from adagrow._calls import make_positional_adapter, require_type, set_fields
from adagrow._inputs import InputFn
from adagrow._options import OPTION_SPECS, is_option_name, select_prediction_options
from adagrow._training import InterruptHandler, emit_warning
from adagrow.distributed import ReplicationStrategy, RoundRobinStrategy
from adagrow.ensemble import Ensembler, PruneStrategy, Strategy
from adagrow.errors import IgnoredInputWarning, InputError
from adagrow.exporters import BuiltInExporter, Exporter
from adagrow.heads import Head
from adagrow.hooks import CheckpointSaverListener, Hook, _make_native_hooks, _make_native_listener
from adagrow.model import Members, Model, PathLike, _convert_to_arrays, load
from adagrow.run_config import RunConfig
from adagrow.subnetwork import Generator

# Training reads this many batches from an infinite iterator, or more if it has more steps. Calls
# with different step limits therefore see the same data and can resume each other.
_MIN_BATCH_LIMIT = 10_000
_STOPPING_OPTIONS = {"config_file", "max_iterations", "patience_search", "time_limit"} | {
    name for name, spec in OPTION_SPECS.items() if spec.key.startswith("stop.")
}


def _has_positional_names(frame: _core.Frame) -> bool:
    """Whether `frame` starts with a column of an array, which has no names of its own."""
    return frame.names[:1] == _tables.make_positional_names(1)


def _validate_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count <= 0:
            raise InputError(f"{name} must be at least 1; got {count}")


@dataclass(frozen=True)
class Evaluator:
    """Selects each iteration's best candidate ensemble by a metric on an evaluation input.

    Attributes:
        input_fn: The evaluation input. By default the training data.
        metric_name: `adanet_loss`, or the name of a metric of the head or of `metric_fn`.
        objective: `minimize` or `maximize`.
        steps: The maximum number of batches to evaluate. By default all.
    """

    input_fn: InputFn = None
    metric_name: str = "adanet_loss"
    objective: str = "minimize"
    steps: int | None = None

    def __post_init__(self) -> None:
        _validate_positive(steps=self.steps)
        rows = _core.Input()
        _core.SearchParts().set_evaluator(rows, self.metric_name, self.objective, self.steps)


@dataclass(frozen=True)
class ReportMaterializer:
    """Evaluates each iteration's subnetworks to produce the reports that the generator receives.

    Attributes:
        input_fn: The evaluation input. By default the training data.
        steps: The maximum number of batches to evaluate. By default all.
    """

    input_fn: InputFn = None
    steps: int | None = None

    def __post_init__(self) -> None:
        _validate_positive(steps=self.steps)


@dataclass(frozen=True)
class TrainSpec:
    """The training configuration of `train_and_evaluate`. See `Estimator.train` for the fields."""

    input_fn: InputFn
    max_steps: int | None = None
    hooks: Sequence[Hook] | None = None
    saving_listeners: Sequence[CheckpointSaverListener] | None = None

    def __post_init__(self) -> None:
        _validate_positive(max_steps=self.max_steps)


@dataclass(frozen=True)
class EvalSpec:
    """The evaluation configuration of `train_and_evaluate`, which evaluates after checkpoints.

    Attributes:
        input_fn: The evaluation input.
        steps: The maximum number of batches to evaluate. By default all.
        name: The evaluation's name. Its event files go to the subdirectory `eval_<name>`.
        hooks: Hooks that observe each evaluation as one step.
        exporters: An exporter, or a sequence of exporters with unique names.
        start_delay_secs: Seconds that a cluster's evaluator task waits before it starts.
        throttle_secs: The minimum number of seconds between evaluations. By default 600, or 0
            with k-fold cross-validation.
    """

    input_fn: InputFn
    steps: int | None = None
    name: str | None = None
    hooks: Sequence[Hook] | None = None
    exporters: Exporter | BuiltInExporter | Sequence[Exporter | BuiltInExporter] | None = None
    start_delay_secs: float | None = None
    throttle_secs: float | None = None

    def __post_init__(self) -> None:
        _validate_positive(steps=self.steps)
        for name in ("start_delay_secs", "throttle_secs"):
            if ((seconds := getattr(self, name)) or 0) < 0:
                raise InputError(f"{name} must be at least 0; got {seconds}")
        names = [exporter.name for exporter in self._exporters]
        if len(set(names)) < len(names):
            raise InputError(f"exporters must have unique names; got {names}")

    @property
    def _exporters(self) -> Sequence[Exporter | BuiltInExporter]:
        exporters = self.exporters or ()
        return exporters if isinstance(exporters, Sequence) else [exporters]


class Estimator:
    """Trains an AdaNet ensemble, with the interface of `adanet.Estimator`.

    Training resumes if `model_dir` holds a model of the same data and settings.

    An input is a table, a `(features, labels)` pair, file paths or an iterator over batches; or a
    function that takes any of `mode`, `params` and `config` and returns one of those. A table is
    shuffled and repeated in batches of `batch_size`, or read once if no stopping condition is set.
    An iterator is first read into memory; training ends after one pass unless `epochs` is set.

    Args:
        head: A head from `adagrow.heads`.
        subnetwork_generator: A Generator, or the name of a search space, such as `automatic`.
        max_iteration_steps: The number of training steps in each iteration.
        ensemblers: By default one ComplexityRegularizedEnsembler, configured by `options`.
        ensemble_strategies: By default GrowStrategy.
        evaluator: Selects each iteration's best candidate. By default the candidate with the
            lowest moving average of the training loss is selected.
        report_materializer: Produces the reports that the generator receives.
        metric_fn: Computes custom metrics. It takes any of `features`, `labels` and `predictions`
            for all evaluated rows, and returns a dict of numbers. It receives encoded features,
            and class indices as labels.
        replay_config: Specifies the candidate to select in each iteration.
        global_step_combiner_fn: Computes the global step's increment from the list of the
            subnetworks' step counts.
        experimental_placement_strategy: A strategy from `adagrow.distributed`.
        model_dir: The model directory. By default `config.model_dir`, or a new temporary directory.
        config: A RunConfig.
        params: Passed to input functions that have a `params` parameter.
        members: The `external_members` of an earlier run in `model_dir`, if it has any.
        verbose: Whether to print progress to standard error.
        **options: `feature_columns`, or any other option of `adagrow train`, such as
            `max_iterations`, `force_grow`, `adanet_lambda`, `batch_size` or `warm_start_from`.

    Attributes:
        model_dir: The model directory.
        config: The RunConfig, with `model_dir` filled in.
        params: A copy of the `params` argument.
        external_members: The fitted ensemble members from other libraries, by name.
    """

    def __init__(
        self,
        head: Head,
        subnetwork_generator: Generator | simple_dnn.Generator | str,
        max_iteration_steps: int | None = None,
        *,
        ensemblers: Sequence[Ensembler] | None = None,
        ensemble_strategies: Sequence[Strategy | PruneStrategy] | None = None,
        evaluator: Evaluator | None = None,
        report_materializer: ReportMaterializer | None = None,
        metric_fn: Callable[..., Mapping[str, float]] | None = None,
        replay_config: replay.Config | None = None,
        global_step_combiner_fn: Callable[[Sequence[int]], float] | None = None,
        experimental_placement_strategy: ReplicationStrategy | RoundRobinStrategy | None = None,
        model_dir: PathLike | None = None,
        config: RunConfig | None = None,
        params: Mapping[str, Any] | None = None,
        members: Members | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        self._head = require_type(head, Head, "head")
        self._generator = subnetwork_generator
        self._options = {"max_iteration_steps": max_iteration_steps, **options}
        if isinstance(subnetwork_generator, str):
            self._options["search_space"] = subnetwork_generator
        elif isinstance(subnetwork_generator, simple_dnn.Generator):
            self._options.setdefault("feature_columns", subnetwork_generator._feature_columns)
        elif not hasattr(subnetwork_generator, "_to_native"):
            require_type(subnetwork_generator, Generator, "subnetwork_generator")
        if experimental_placement_strategy is not None:
            self._options |= experimental_placement_strategy._to_options()
        if replay_config is not None:
            self._options["best_ensemble_indices"] = replay_config.best_ensemble_indices
        self._options = {name: value for name, value in self._options.items() if value is not None}
        self._ensemblers = [
            require_type(ensembler, Ensembler, "each of ensemblers")
            for ensembler in ensemblers or ()
        ]
        self._strategies = [
            strategy
            if isinstance(strategy, PruneStrategy)
            else require_type(strategy, Strategy, "each of ensemble_strategies")
            for strategy in ensemble_strategies or ()
        ]
        self._evaluator = evaluator and require_type(evaluator, Evaluator, "evaluator")
        self._materializer = report_materializer
        self._metric_fn = metric_fn and _wrap_metric_fn(metric_fn)
        self._combine_steps = global_step_combiner_fn
        self._verbose = verbose
        self._has_config = config is not None
        self.config = RunConfig() if config is None else require_type(config, RunConfig, "config")
        self.params = dict(params or {})
        self.external_members = dict(members or {})
        self.model_dir = os.fspath(self.config.model_dir or "" if model_dir is None else model_dir)
        native = self._make_native_estimator(self._make_search_parts())
        if not self.model_dir:
            self.model_dir = native.model_dir
            emit_warning(f"no model_dir is set; using the temporary directory {self.model_dir}")
        self.config = self.config.replace(model_dir=self.model_dir)

    def __setattr__(self, name: str, value: object) -> None:
        # A subclass may keep attributes of any name.
        if is_option_name(name) and type(self).__module__.startswith("adagrow."):
            raise AttributeError(f"an Estimator's options are fixed; pass {name}=... to a new one")
        super().__setattr__(name, value)

    def _make_search_parts(self) -> _core.SearchParts:
        parts = _core.SearchParts()
        if not isinstance(self._generator, str):
            parts.subnetwork_generator = self._generator._to_native(self.config)
        parts.ensemblers = [ensembler._native for ensembler in self._ensemblers]
        parts.ensemble_strategies = [strategy._to_native() for strategy in self._strategies]
        if (combine := self._combine_steps) is not None:
            parts.set_step_combiner(lambda steps: int(combine(steps)))
        return parts

    def _make_training_parts(self) -> _core.SearchParts:
        parts = self._make_search_parts()
        if (evaluator := self._evaluator) is not None:
            rows = self._read_auxiliary_input(evaluator.input_fn, evaluator.steps)
            parts.set_evaluator(rows, evaluator.metric_name, evaluator.objective, evaluator.steps)
        if (materializer := self._materializer) is not None:
            parts.set_report_materializer(
                self._read_auxiliary_input(materializer.input_fn, materializer.steps),
                materializer.steps,
            )
        return parts

    def _read_auxiliary_input(
        self, input_fn: InputFn, steps: int | None, mode: str = "eval"
    ) -> _core.Input:
        if input_fn is None:
            return _core.Input()
        source = self._read_input(input_fn, mode, steps).source
        return _core.Input(source, self._head._make_options(self._options))

    def _make_native_estimator(self, parts: _core.SearchParts, **defaults: Any) -> _core.Estimator:
        return _core.Estimator(
            self.model_dir,
            self._head._make_options(defaults | self._options),
            parts,
            self._metric_fn,
            external.make_layer_kind(self.external_members),
            self.config._native if self._has_config else None,
        )

    def _read_input(
        self, input_fn: InputFn, mode: str, max_batches: int | None
    ) -> _inputs.InputData:
        available_arguments = {"mode": mode, "params": self.params, "config": self.config}
        return _inputs.read_input(input_fn, self._head, max_batches, available_arguments)

    def _read_training_input(
        self, spec: TrainSpec, steps: int | None
    ) -> tuple[Any, dict[str, Any]]:
        """Returns the training data, and the option defaults that it and the step limits imply."""
        options = self._options
        steps = steps or spec.max_steps or options.get("steps") or options.get("max_steps")
        steps = steps or options.get("max_iterations", 0) * options.get("max_iteration_steps", 0)
        data = self._read_input(
            spec.input_fn, "train", max(steps, _MIN_BATCH_LIMIT) if steps else None
        )
        has_folds = "folds" in options or (
            self._generator == "automatic" and not options.get("stream")
        )
        if has_folds and not data.is_exhausted:
            emit_warning(
                f"training ignores any input after the first {max(steps, _MIN_BATCH_LIMIT):,} "
                "batches; pass a table or files to train on all rows",
                IgnoredInputWarning,
            )
        if data.batch_size is not None and not has_folds:
            epochs = 1 if data.is_exhausted else None
            return data.source, {"batch_size": data.batch_size, "epochs": epochs}
        has_stop_condition = (
            steps or spec.hooks or spec.saving_listeners or _STOPPING_OPTIONS & set(options)
        )
        if has_stop_condition or "search_space" in options:
            return data.source, {}
        return data.source, {"max_iterations" if has_folds else "epochs": 1}

    def _run_training(
        self, spec: TrainSpec, steps: int | None, evaluation: EvalSpec | None
    ) -> _core.TrainResult:
        source, defaults = self._read_training_input(spec, steps)
        eval_spec, eval_source = _core.EvalSpec(), None
        if evaluation is not None:
            eval_source = self._read_input(evaluation.input_fn, "eval", evaluation.steps).source
            set_fields(
                eval_spec,
                steps=evaluation.steps,
                name=evaluation.name,
                hooks=_make_native_hooks(evaluation.hooks),
                exporters=[exporter._to_native(self) for exporter in evaluation._exporters],
                start_delay_secs=evaluation.start_delay_secs,
                throttle_secs=evaluation.throttle_secs,
            )
        native = self._make_native_estimator(self._make_training_parts(), **defaults)
        has_named_columns = isinstance(source, _core.Frame) and not _has_positional_names(source)
        with InterruptHandler() as interrupt_handler:
            train_spec = set_fields(
                interrupt_handler.make_train_spec(self._verbose, _make_native_hooks(spec.hooks)),
                steps=steps,
                max_steps=spec.max_steps,
                saving_listeners=[
                    _make_native_listener(listener) for listener in spec.saving_listeners or ()
                ],
            )
            result = native.train(
                source, train_spec, eval_source, eval_spec, [] if has_named_columns else None
            )
        interrupt_handler.raise_if_interrupted(self)
        return result

    def train(
        self,
        input_fn: InputFn,
        hooks: Sequence[Hook] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Sequence[CheckpointSaverListener] | None = None,
    ) -> Self:
        """Trains until a step limit or another stopping condition is reached, and returns `self`.

        On Ctrl-C, it writes a checkpoint and raises KeyboardInterrupt.

        Args:
            input_fn: The training input.
            hooks: SessionRunHooks, or hooks from `adagrow.early_stopping`.
            steps: The number of additional steps to train for.
            max_steps: The global step at which to stop.
            saving_listeners: Listeners that run before and after each checkpoint is saved.
        """
        _validate_positive(steps=steps)
        self._run_training(TrainSpec(input_fn, max_steps, hooks, saving_listeners), steps, None)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Sequence[Hook] | None = None,
        checkpoint_path: PathLike | None = None,
        name: str | None = None,
    ) -> dict[str, float]:
        """Returns the evaluation metrics, and writes them to an event file in `eval_dir(name)`.

        Args:
            input_fn: The evaluation input.
            steps: The maximum number of batches to evaluate. By default all.
            hooks: Hooks that observe the evaluation.
            checkpoint_path: The checkpoint to evaluate. By default the latest.
            name: Distinguishes the event files of evaluations on different data.
        """
        _validate_positive(steps=steps)
        data = self._read_input(input_fn, "eval", steps)
        call_options = set_fields(
            _core.CallOptions(),
            steps=None if data.batch_size else steps,
            hooks=_make_native_hooks(hooks),
            checkpoint_path=checkpoint_path,
            name=name,
        )
        native = self._make_native_estimator(self._make_search_parts(), batch_size=data.batch_size)
        return _convert_integer_metrics(native.evaluate(data.source, call_options))

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: Sequence[str] | str | None = None,
        hooks: Sequence[Hook] | None = None,
        checkpoint_path: PathLike | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[dict[str, np.ndarray]]:
        """Returns an iterator over dicts of the head's predictions, in input order.

        Args:
            input_fn: The input to predict on.
            predict_keys: The prediction keys to return, such as `logits`. By default all.
            hooks: Hooks that observe the prediction.
            checkpoint_path: The checkpoint to predict with. By default the latest.
            yield_single_examples: If true, yields a dict for each row; otherwise one for all rows.
        """
        call_options = set_fields(
            _core.CallOptions(),
            predict_keys=[predict_keys] if isinstance(predict_keys, str) else predict_keys,
            hooks=_make_native_hooks(hooks),
            checkpoint_path=checkpoint_path,
        )
        source = self._read_input(input_fn, "infer", None).source
        tensors = _convert_to_arrays(
            self._make_native_estimator(self._make_search_parts()).predict(source, call_options)
        )
        if not yield_single_examples:
            return iter([tensors])
        return (dict(zip(tensors, row, strict=True)) for row in zip(*tensors.values(), strict=True))

    def export_saved_model(
        self, export_dir_base: PathLike, *, checkpoint_path: PathLike | None = None
    ) -> str:
        """Exports the model for `adagrow.load`, and returns its path under `export_dir_base`."""
        native = self._make_native_estimator(self._make_search_parts())
        return native.export_saved_model(export_dir_base, checkpoint_path)

    def load_model(self, checkpoint_path: PathLike | None = None) -> Model:
        """Returns the Model at `checkpoint_path`, or by default the one in `model_dir`."""
        if not checkpoint_path:
            native = self._make_native_estimator(self._make_search_parts())
            checkpoint_path = native.get_default_checkpoint()
        return load(
            checkpoint_path,
            members=self.external_members,
            head=self._head,
            **select_prediction_options(self._options),
        )

    def latest_checkpoint(self) -> str | None:
        """Returns the path of the latest checkpoint, or None if there is none."""
        return self._make_native_estimator(self._make_search_parts()).get_latest_checkpoint()

    def eval_dir(self, name: str | None = None) -> str:
        """Returns the directory that holds the event files of the evaluation `name`."""
        options = self._head._make_options({"eval_name": name} if name else self._options)
        return options.get_eval_dir(self.model_dir)


def _wrap_metric_fn(
    metric_fn: Callable[..., Mapping[str, float]],
) -> Callable[..., dict[str, float]]:
    call_metric_fn = make_positional_adapter(metric_fn, "features", "labels", "predictions")

    def compute_metrics(features: Any, labels: np.ndarray, predictions: Any) -> dict[str, float]:
        metrics = call_metric_fn(features, labels, _convert_to_arrays(predictions))
        return {name: float(value) for name, value in metrics.items()}

    return compute_metrics


def _convert_integer_metrics(metrics: dict[str, float]) -> dict[str, float]:
    """Converts the step, iteration and index metrics from the engine's floats to int."""

    def is_integer_metric(name: str) -> bool:
        return name in ("global_step", "iteration") or name.startswith("best_ensemble_index_")

    return {
        name: int(value) if is_integer_metric(name) else value for name, value in metrics.items()
    }


def train_and_evaluate(
    estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[dict[str, float], list[str | None]]:
    """Trains `estimator`, and evaluates and exports the model after checkpoints.

    Returns:
        The metrics of the last evaluation, and a list with the path of each exporter's last
        export, or None for an exporter that exported nothing.
    """
    require_type(estimator, Estimator, "estimator")
    require_type(train_spec, TrainSpec, "train_spec")
    result = estimator._run_training(
        train_spec, None, require_type(eval_spec, EvalSpec, "eval_spec")
    )
    exports = [result.exports.get(exporter.name) for exporter in eval_spec._exporters]
    return _convert_integer_metrics(result.metrics), exports
