"""Measure the training runtime's overhead and stop latency. Prints one JSON line per case.

    runtime.py BIN_DIR

The overhead is the fraction of CPU samples whose stack includes a hook or the task store, so it
covers checkpoints, evaluations, summaries and saving the model. `perf` collects the samples. Disk
waits use no CPU, so `strace` times each fsync in a second run.

Stop latency is the time from a stop request to process exit, at random points of a run that would
not otherwise end. A deadline expires at the end of its second.
"""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from commands import run_command

SMALL_NETWORK_OPTIONS = "--search-space simple_dnn"
LARGE_NETWORK_OPTIONS = (
    f"{SMALL_NETWORK_OPTIONS} --layer-size 256 --initial-num-layers 2 --batch-size 256"
)
OVERHEAD_CASES = {
    "classic, small networks": (2_000, SMALL_NETWORK_OPTIONS),
    "classic, small networks, holdout": (2_000, f"{SMALL_NETWORK_OPTIONS} --holdout 0.2"),
    "classic, small networks, 10,000 steps an iteration, holdout": (
        2_000,
        f"{SMALL_NETWORK_OPTIONS} --max-iteration-steps 10000 --max-iterations 4 --holdout 0.2",
    ),
    "classic, large networks, holdout": (
        20_000,
        f"{LARGE_NETWORK_OPTIONS} --max-iterations 2 --holdout 0.2",
    ),
    "automatic, 2,000 rows": (2_000, ""),
    "automatic, 20,000 rows": (20_000, "--preset fast"),
}
STOP_CASES = {
    "classic": f"{LARGE_NETWORK_OPTIONS} --max-iteration-steps 1000000000 --holdout 0.2",
    "automatic": "--epochs 1000000 --patience-candidate 1000000",
}
RUNTIME_SYMBOLS = re.compile(r"Hook::|Session::|TaskStore::|RunEvaluation::|RunEventWriter::")
TRIAL_COUNT = 3


def write_table(path: Path, row_count: int) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 20))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3:8].sum(axis=1) / 3
    table = np.column_stack([x, y + rng.normal(0, 0.5, row_count) > 0])
    names = ",".join([*(f"x{j}" for j in range(20)), "y"])
    np.savetxt(path, table, fmt="%.4g", delimiter=",", header=names, comments="")


def measure_overhead(train_command: list[str | Path], model: Path) -> dict[str, float]:
    sample_rate, trace_file = 1000, model.with_name("record")
    perf = ("perf", "record", "-q", "-e", "cpu-clock", "-F", str(sample_rate), "-o", trace_file)
    run_command(*perf, "--call-graph", "dwarf,32768", *train_command)
    samples = run_command("perf", "script", "-i", trace_file, "-F", "ip,sym", "--no-inline").split(
        "\n\n"
    )
    stacks = [stack for stack in samples if stack.strip()]
    # JIT matrix kernels cannot be unwound. Count their samples if they lie within an evaluation.
    unwound_stacks = [(i, stack) for i, stack in enumerate(stacks) if "adagrow::" in stack]
    runtime_samples = sum(bool(RUNTIME_SYMBOLS.search(stack)) for stack in stacks)
    for (i, before), (j, after) in pairwise(unwound_stacks):
        if "RunEvaluation::" in before and RUNTIME_SYMBOLS.search(after):
            runtime_samples += j - i - 1
    weight_samples = sum("WriteMember" in stack for stack in stacks)
    event_bytes = sum(file.stat().st_size for file in model.rglob("events.out.tfevents.*"))
    shutil.rmtree(model)
    run_command(
        "strace", "-f", "-T", "--seccomp-bpf", "-e", "trace=fsync", "-o", trace_file, *train_command
    )
    fsync_durations = [
        float(duration) for duration in re.findall(r"<([\d.]+)>", trace_file.read_text())
    ]
    shutil.rmtree(model)
    return {
        "cpu_seconds": round(len(stacks) / sample_rate, 2),
        "runtime_cpu_fraction": round(runtime_samples / len(stacks), 4),
        "weight_saving_cpu_fraction": round(weight_samples / len(stacks), 4),
        "fsyncs": len(fsync_durations),
        "fsync_seconds": round(sum(fsync_durations), 3),
        "event_bytes": event_bytes,
    }


def measure_stop_latency(
    train_command: list[str | Path], model: Path, stop_method: str, delay: float
) -> float:
    deadline = int(time.time() + 2 + delay)
    deadline_options = ["--dead-line", str(deadline)] if stop_method == "deadline" else []
    devnull = subprocess.DEVNULL
    with subprocess.Popen(
        [*train_command, *deadline_options], stdout=devnull, stderr=devnull
    ) as process:
        while process.poll() is None and not (model / "checkpoint").exists():
            time.sleep(0.01)
        request_time = deadline + 1.0
        if stop_method != "deadline":
            time.sleep(delay)
            request_time = time.time()
        if stop_method == "file":
            (model / "OSS_STOP_SIGNAL").touch()
        if stop_method == "SIGTERM":
            process.send_signal(signal.SIGTERM)
    seconds = time.time() - request_time
    if "_stop_hook" not in run_command(train_command[0], "inspect", model):
        sys.exit(f"stop method {stop_method!r} did not end the run: the report names no stop hook")
    shutil.rmtree(model)
    return seconds


def main(bin_directory: Path) -> None:
    if missing := [tool for tool in ("perf", "strace") if not shutil.which(tool)]:
        sys.exit(f"install {' and '.join(missing)}")
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as directory:
        data, model = Path(directory) / "table.csv", Path(directory) / "model"
        train_command: list[str | Path] = [bin_directory / "adagrow", "train", data, "--label", "y"]
        train_command += ["--model-dir", model]
        for name, (row_count, options) in OVERHEAD_CASES.items():
            write_table(data, row_count)
            measurements = measure_overhead(
                [*train_command, *options.split(), "--threads", "1"], model
            )
            print(json.dumps({"case": name, **measurements}), flush=True)
        write_table(data, 20_000)
        for name, options in STOP_CASES.items():
            for stop_method in ("file", "deadline", "SIGTERM"):
                delays = [rng.uniform(0.2, 1.5) for _ in range(TRIAL_COUNT)]
                times = [
                    measure_stop_latency(
                        [*train_command, *options.split()], model, stop_method, delay
                    )
                    for delay in delays
                ]
                worst = {"case": name, "stop": stop_method, "max_seconds": round(max(times), 2)}
                print(json.dumps(worst), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
