"""Hooks and listeners: callbacks that run during training, on the thread that called `train`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from adagrow import _core
from adagrow._calls import drop_extra_arguments, require_type
from adagrow.errors import InputError

_Callback: TypeAlias = Callable[[_core.RunState], str | None]


class SessionRunContext:
    """The state of a run, as passed to hooks and listeners.

    Attributes:
        global_step: The number of completed steps.
        loss: The loss of the last completed step, or None.
        is_chief: Whether this process is the chief, which writes the checkpoints.
        model_dir: The model directory.
        stop_requested: Whether any hook has requested a stop.
    """

    def __init__(self, state: _core.RunState, requester: object) -> None:
        self.global_step: int = state.global_step
        self.loss: float | None = state.loss
        self.is_chief: bool = state.is_chief
        self.model_dir: str = state.model_dir
        self.stop_requested: bool = state.stop_requested
        self._requester = requester
        self._stop_reason: str | None = None

    def request_stop(self, reason: str = "stop requested") -> None:
        """Stops training gracefully. `reason` is recorded as the report's `stop_reason`."""
        self.stop_requested = True
        self._stop_reason = f"{type(self._requester).__name__}: {reason}"


@dataclass(frozen=True)
class SessionRunArgs:
    """Returned by `before_run`. `fetches` is `"loss"`, `"global_step"`, or a list or dict."""

    fetches: Any


@dataclass(frozen=True)
class SessionRunValues:
    """`results` has the requested values after the step, in the same structure as `fetches`."""

    results: Any


class SessionRunHook:
    """Base class for hooks. Override any methods; an override may omit trailing parameters."""

    def begin(self) -> None:
        """Called once in each run, before the other methods."""

    def after_create_session(self, session: SessionRunContext, coord: SessionRunContext) -> None:
        """Called once the model is initialized or restored."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Called before each step. May return the values to fetch for `after_run`."""

    def while_running(self, run_context: SessionRunContext) -> None:
        """Called about ten times a second during a long step, such as training one fold.

        A stop request cancels the step.
        """

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each step, with the values that `before_run` requested."""

    def end(self, session: SessionRunContext) -> None:
        """Called when training ends without an error."""


class CheckpointSaverListener:
    """Base class for callbacks around each checkpoint, including the one at startup."""

    def begin(self) -> None:
        """Called once in each run, before the other methods."""

    def before_save(self, session: SessionRunContext, global_step_value: int) -> None:
        """Called before a checkpoint is written."""

    def after_save(self, session: SessionRunContext, global_step_value: int) -> bool | None:
        """Called after a checkpoint is written. Return True to stop training."""

    def end(self, session: SessionRunContext, global_step_value: int) -> None:
        """Called when training ends without an error."""


Hook: TypeAlias = SessionRunHook | _core.Hook
"""A SessionRunHook, or a hook from `adagrow.early_stopping`."""


def _resolve_fetches(fetches: Any, context: SessionRunContext) -> Any:
    if isinstance(fetches, Mapping):
        return {key: _resolve_fetches(fetch, context) for key, fetch in fetches.items()}
    if isinstance(fetches, list | tuple):
        return [_resolve_fetches(fetch, context) for fetch in fetches]
    if fetches not in (None, "loss", "global_step"):
        raise InputError(f"fetches contains {fetches!r}; expected 'loss' or 'global_step'")
    return fetches and getattr(context, fetches)


def _make_callbacks(
    owner: object,
    base: type,
    invoke_method: Callable[[str, Callable[..., Any], SessionRunContext], None],
) -> dict[str, _Callback]:
    """Returns callbacks for the methods of `base` that `owner` overrides, and skips the rest."""

    def make_callback(name: str) -> _Callback:
        method = drop_extra_arguments(getattr(owner, name))

        def run_callback(state: _core.RunState) -> str | None:
            context = SessionRunContext(state, owner)
            invoke_method(name, method, context)
            return context._stop_reason

        return run_callback

    return {
        name: make_callback(name)
        for name, default in vars(base).items()
        if not name.startswith("_") and getattr(getattr(owner, name), "__func__", None) != default
    }


def _make_native_hook(hook: SessionRunHook) -> _core.Hook:
    fetches = None

    def invoke_method(name: str, method: Callable[..., Any], context: SessionRunContext) -> None:
        nonlocal fetches
        if name == "before_run":
            fetches = getattr(method(context), "fetches", None)
        elif name == "after_run":
            method(context, SessionRunValues(_resolve_fetches(fetches, context)))
        else:
            method(context, context)

    return _core.Hook.from_callbacks(_make_callbacks(hook, SessionRunHook, invoke_method))


def _make_native_hooks(hooks: Iterable[Hook] | None) -> list[_core.Hook]:
    return [
        hook
        if isinstance(hook, _core.Hook)
        else _make_native_hook(require_type(hook, SessionRunHook, "each of hooks"))
        for hook in hooks or ()
    ]


def _make_native_listener(listener: CheckpointSaverListener) -> _core.Listener:
    def invoke_method(name: str, method: Callable[..., Any], context: SessionRunContext) -> None:
        if method(context, context.global_step) and name == "after_save":
            context.request_stop()

    require_type(listener, CheckpointSaverListener, "each of saving_listeners")
    return _core.Listener.from_callbacks(
        _make_callbacks(listener, CheckpointSaverListener, invoke_method)
    )
