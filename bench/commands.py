"""Runs subprocesses. If one fails, the benchmark exits with its error output."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping


def run_command(*command: object, env: Mapping[str, str] | None = None) -> str:
    """Runs `command` and returns its standard output."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def measure_resource_usage(*command: object) -> tuple[float, float]:
    """Runs `command` and returns its CPU seconds and its peak resident memory in megabytes."""
    with tempfile.TemporaryFile("w+") as log_file:
        process = subprocess.Popen(list(map(str, command)), stdout=log_file, stderr=log_file)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log_file.seek(0)
            sys.exit(log_file.read())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
