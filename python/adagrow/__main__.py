"""Entry point of `python -m adagrow` and of the wheel's `adagrow` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Replaces this process with the `adagrow` executable that is bundled in the package."""
    # Python ignores these signals, and the executable would inherit that disposition.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("adagrow"), ["adagrow", *sys.argv[1:]])


if __name__ == "__main__":
    main()
