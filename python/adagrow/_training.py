"""Progress logging, warnings and Ctrl-C handling for all training entry points."""

import itertools
import logging
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Self

from adagrow import _core
from adagrow._options import replace_flags
from adagrow.errors import AdagrowWarning

_LOGGER = logging.getLogger("adagrow")


def emit_warning(message: str, category: type[Warning] = AdagrowWarning) -> None:
    """Issues a warning that is attributed to the first stack frame outside this package."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    package_frames = itertools.takewhile(
        lambda frame: frame.f_globals.get("__package__") == "adagrow", frames
    )
    warnings.warn(message, category, stacklevel=1 + len(list(package_frames)))


def emit_engine_warning(message: str, category: type[Warning] = AdagrowWarning) -> None:
    """Like `emit_warning`, with keywords for flags. The extension looks it up by name."""
    emit_warning(replace_flags(message), category)


def _make_callbacks(verbose: bool) -> _core.Callbacks:
    """Returns callbacks that log progress to the logger `adagrow`, and to stderr if `verbose`."""
    start_time = time.monotonic()

    def log_progress(text: str) -> None:
        _LOGGER.info("%s", text.rstrip())
        if verbose:
            print(text.rstrip(), file=sys.stderr, flush=True)

    return _core.Callbacks(
        on_start=lambda report: log_progress(report.describe_data()),
        on_commit=lambda report: log_progress(
            report.describe_last_iteration(time.monotonic() - start_time)
        ),
        on_log=log_progress,
        on_warning=emit_engine_warning,
    )


class InterruptHandler:
    """Context manager in which the first Ctrl-C stops training gracefully and the second raises.

    Has no effect outside the main thread, or if the application has its own SIGINT handler.
    """

    def __init__(self) -> None:
        self._was_interrupted = False
        self._should_install = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )

    def __enter__(self) -> Self:
        if self._should_install:
            signal.signal(signal.SIGINT, self._handle_signal)
        return self

    def __exit__(self, *_: object) -> None:
        if self._should_install:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle_signal(self, _signal_number: int, _frame: FrameType | None) -> None:
        self._was_interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def make_train_spec(self, verbose: bool, hooks: Sequence[_core.Hook] = ()) -> _core.TrainSpec:
        spec = _core.TrainSpec()
        spec.hooks = [*hooks, _core.Hook.make_interrupt_hook(lambda: self._was_interrupted)]
        spec.callbacks = _make_callbacks(verbose)
        return spec

    def raise_if_interrupted(self, model: object) -> None:
        """Raises KeyboardInterrupt, with `model` attached, if Ctrl-C stopped training.

        Call it after the model is saved. Raising also ends any loop of the caller around training.
        """
        if self._was_interrupted:
            interrupt = KeyboardInterrupt(
                "training was interrupted; the best model so far was kept"
            )
            interrupt.model = model  # type: ignore[attr-defined]
            raise interrupt
