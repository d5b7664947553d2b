"""Early stopping hooks, modeled on those of TensorFlow's Estimator and of EasyRec.

Each function takes the estimator first. Set at most one of `run_every_secs` and `run_every_steps`,
the interval between checks. The metric-based hooks read the evaluation event files in `eval_dir`,
so they require `train_and_evaluate`; by default they check after each evaluation.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from adagrow import _core
from adagrow._calls import set_fields
from adagrow._core import Hook
from adagrow.errors import InputError

T = TypeVar("T")
_Directory: TypeAlias = str | os.PathLike[str] | None
History: TypeAlias = dict[int, dict[str, float]]
StopFunction: TypeAlias = Callable[[History, str], bool]

EARLY_STOP_SIG_SCOPE: str = _core.EARLY_STOP_SIG_SCOPE
EARLY_STOP_SIG_NAME: str = _core.EARLY_STOP_SIG_NAME
OSS_STOP_SIGNAL: str = _core.OSS_STOP_SIGNAL

_DEFAULT_PERIOD: Any = type("DefaultPeriod", (), {"__repr__": lambda _: "<default period>"})()


def _make_check_period(secs: float | None, steps: int | None) -> _core.CheckPeriod:
    if secs is None and steps is None:
        raise InputError("run_every_secs and run_every_steps are both None; set one of them")
    return _core.CheckPeriod(None if secs is _DEFAULT_PERIOD else secs, steps)


def _make_rule_options(
    eval_dir: _Directory,
    secs: float | None,
    steps: int | None,
    min_steps: int = 0,
    min_delta: float = 0,
) -> _core.MetricRuleOptions:
    rule = set_fields(
        _core.MetricRuleOptions(), eval_dir=eval_dir, period=_make_check_period(secs, steps)
    )
    return set_fields(rule, min_steps=min_steps, min_delta=min_delta)


def make_early_stopping_hook(
    estimator: object,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
) -> Hook:
    """Returns a hook that stops when `should_stop_fn()` is true, by default checked every 60 s."""
    if not callable(should_stop_fn):
        raise InputError(f"should_stop_fn must be callable; got {type(should_stop_fn).__name__}")
    period = _make_check_period(run_every_secs, run_every_steps)
    return _core.make_early_stopping_hook(lambda: bool(should_stop_fn()), period)


def stop_if_higher_hook(
    estimator: object,
    metric_name: str,
    threshold: float,
    eval_dir: _Directory = None,
    min_steps: int = 0,
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
) -> Hook:
    """Returns a hook that stops if the metric is above `threshold` at or after `min_steps`."""
    rule = _make_rule_options(eval_dir, run_every_secs, run_every_steps, min_steps)
    return _core.make_stop_if_higher_hook(metric_name, threshold, rule)


def stop_if_lower_hook(
    estimator: object,
    metric_name: str,
    threshold: float,
    eval_dir: _Directory = None,
    min_steps: int = 0,
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
) -> Hook:
    """Returns a hook that stops if the metric is below `threshold` at or after `min_steps`."""
    rule = _make_rule_options(eval_dir, run_every_secs, run_every_steps, min_steps)
    return _core.make_stop_if_lower_hook(metric_name, threshold, rule)


def stop_if_no_increase_hook(
    estimator: object,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: _Directory = None,
    min_steps: int = 0,
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
    min_delta: float = 0,
) -> Hook:
    """Returns a hook that stops when the metric has not increased for a number of steps.

    It stops once an evaluation is at least `max_steps_without_increase` training steps after the
    best one. It ignores evaluations before `min_steps`. An improvement must exceed `min_delta`.
    """
    rule = _make_rule_options(eval_dir, run_every_secs, run_every_steps, min_steps, min_delta)
    return _core.make_stop_if_no_increase_hook(metric_name, max_steps_without_increase, rule)


def stop_if_no_decrease_hook(
    estimator: object,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: _Directory = None,
    min_steps: int = 0,
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
    min_delta: float = 0,
) -> Hook:
    """Returns a hook that stops when the metric has not decreased for a number of steps.

    It stops once an evaluation is at least `max_steps_without_decrease` training steps after the
    best one. It ignores evaluations before `min_steps`. An improvement must exceed `min_delta`.
    """
    rule = _make_rule_options(eval_dir, run_every_secs, run_every_steps, min_steps, min_delta)
    return _core.make_stop_if_no_decrease_hook(metric_name, max_steps_without_decrease, rule)


def custom_early_stop_hook(
    estimator: object,
    eval_dir: _Directory,
    custom_stop_func: StopFunction | str,
    custom_stop_func_params: str = "",
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
    registry: Mapping[str, StopFunction] | None = None,
) -> Hook:
    """Returns a hook that stops when `custom_stop_func(history, custom_stop_func_params)` is true.

    `history` is the result of `read_eval_metrics`. If `custom_stop_func` is a name, it is resolved
    immediately in `registry` and among the built-in functions, such as `targets_met`. It is never
    imported.
    """
    name, functions = custom_stop_func, dict(registry or {})
    if not isinstance(name, str):
        if not callable(name):
            raise InputError(
                f"custom_stop_func must be callable or a function name; got {type(name).__name__}"
            )
        functions = {getattr(name, "__name__", "function"): name}
        name = next(iter(functions))

    def make_predicate(function: StopFunction) -> Callable[[Any, str], bool]:
        return lambda history, _: bool(function(history, custom_stop_func_params))

    predicates = {key: make_predicate(function) for key, function in functions.items()}
    rule = _make_rule_options(eval_dir, run_every_secs, run_every_steps)
    return _core.make_custom_stop_hook(predicates, name, str(custom_stop_func_params), rule)


def oss_stop_hook(
    estimator: object,
    run_every_secs: float | None = _DEFAULT_PERIOD,
    run_every_steps: int | None = None,
) -> Hook:
    """Returns a hook that stops when the model directory has a file named OSS_STOP_SIGNAL."""
    return _core.make_oss_stop_hook(_make_check_period(run_every_secs, run_every_steps))


def deadline_stop_hook(estimator: object, dead_line: str | float) -> Hook:
    """Returns a hook that stops after the time `dead_line`, in a format of `parse_time`."""
    return _core.make_deadline_stop_hook(parse_time(dead_line))


def parse_time(time_data: str | float) -> int:
    """Returns the Unix time for a number, a 10-digit string, or local `YYYYMMDD HH:MM:SS`."""
    return _core.parse_time(time_data if isinstance(time_data, str) else float(time_data))


def read_eval_metrics(eval_dir: str | os.PathLike[str]) -> History:
    """Returns `{step: {metric name: value}}` from the event files in `eval_dir`, sorted by step."""
    return _core.read_eval_metrics(eval_dir)


def find_early_stop_var(var_list: Sequence[T]) -> T | None:
    """Returns the early-stop flag in `var_list` (strings, or objects with a `name`), or None."""
    index = _core.find_early_stop_var(
        [str(getattr(variable, "name", variable)) for variable in var_list]
    )
    return None if index is None else var_list[index]
