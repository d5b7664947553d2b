"""Kill training at random times, and check that no progress is lost. Prints one JSON line per case.

    kill_test.py BIN_DIRECTORY [--bucket] [KILL_COUNT [SEED]]

Each run is killed and restarted with the same command until it finishes. Its predictions must then
equal those of an uninterrupted run bit for bit, as must its final step and its evaluations. No task
may finish twice, and no step before the last checkpoint may be repeated. Steps are counted from the
log, and finished tasks from the inotify events of their files.

With --bucket, the killed runs have their model directory on an S3 server on loopback, and are
compared with a local uninterrupted run. Finished tasks are then not counted.
"""

import contextlib
import ctypes
import functools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

sys.path.insert(0, str(Path(__file__).parent / "cli"))

from conftest import COMMAND_TIMEOUT_SECONDS, run_process, start_process
from object_store_helpers import Bucket, start_s3_server

CHECKPOINT_INTERVAL_STEPS = 40
CLASSIC_OPTIONS = (
    "--search-space simple_dnn --max-iteration-steps 300 --max-iterations 4 --dropout 0.1"
    f" --learn-mixture-weights --holdout 0.2 --save-checkpoints-steps {CHECKPOINT_INTERVAL_STEPS}"
)
AUTOMATIC_OPTIONS = (
    "--preset fast --folds 3 --epochs 16 --max-iterations 3 --patience-search 9 --threads 2"
)
PLATEAU_OPTIONS = (
    "--exporters best,final --stop-if-no-increase label/mean --max-steps-without-increase"
)
CASES = {
    "classic": CLASSIC_OPTIONS,
    "automatic": AUTOMATIC_OPTIONS,
    "classic, stopped early": f"{CLASSIC_OPTIONS} {PLATEAU_OPTIONS} 900",
    "automatic, stopped early": f"{AUTOMATIC_OPTIONS} {PLATEAU_OPTIONS} 1",
}
IN_MOVED_TO = 0x80
MAX_RUNS_PER_KILL = 20


def write_table(path):
    rng = random.Random(0)
    rows = [(rng.gauss(0, 1), rng.gauss(0, 1), rng.choice("abc")) for _ in range(600)]
    lines = [f"{a},{b},{c},{int(a * b + (c == 'a') + rng.gauss(0, 0.3) > 0)}" for a, b, c in rows]
    path.write_text("\n".join(["a,b,c,y", *lines]))


@contextlib.contextmanager
def watch_finished_tasks(model):
    """Yield a list that, on exit, has the name of each task file once per time it was written."""
    (model / "tasks").mkdir(parents=True)
    (model / "tasks" / "keep").touch()  # Keeps the watched directory from being removed.
    libc = ctypes.CDLL(None)
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(model / "tasks"), IN_MOVED_TO) >= 0
        names = []
        yield names
        names += re.findall(rb"\w{16}\.safetensors", events.read() or b"")


class KillTestCase:
    environment = None

    def __init__(self, program, directory, options):
        self.program, self.data, self.options = program, directory / "table.csv", options.split()
        write_table(self.data)
        start_time = time.monotonic()
        with watch_finished_tasks(directory / "uninterrupted") as self.tasks:
            _, steps = self.train(directory / "uninterrupted")
        self.duration_seconds = time.monotonic() - start_time
        # Without these, the checks for repeated steps and tasks would pass vacuously.
        if "--folds" in self.options:
            assert self.tasks, "no task file was detected"
        else:
            assert steps, "no step was found in the log"
        self.expected = self.read_outcome(directory / "uninterrupted")

    def run_adagrow(self, *arguments):
        return run_process(self.program, *arguments, env=self.environment).stdout

    def train(self, model, kill_after_seconds=None):
        """Return whether the process was killed, and the steps that it logged."""
        command = [self.program, "train", self.data, "--label", "y", "--model-dir", model]
        command += [*self.options, "--log-step-count-steps", "1"]
        with tempfile.TemporaryFile("w+") as log:
            with start_process(*command, stdout=log, stderr=log, env=self.environment) as process:
                if kill_after_seconds is None:
                    process.wait(COMMAND_TIMEOUT_SECONDS)
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(kill_after_seconds)
            log.seek(0)
            text = log.read()
        assert process.returncode in (0, -9), text
        assert "corrupt" not in text, text
        steps = [int(step) for step in re.findall(r"^Step (\d+):", text, re.MULTILINE)]
        return process.returncode != 0, steps

    def read_outcome(self, model):
        report = json.loads(self.run_adagrow("inspect", model, "--json"))
        losses = EventAccumulator(str(model / "eval")).Reload().Tensors("average_loss")
        weight_files = re.findall(r"members/\w+", (model / "adagrow.json").read_text())
        assert weight_files, f"the manifest of {model} references no weights"
        return {
            "predictions": self.run_adagrow("predict", model, self.data),
            "weights": sorted(weight_files),
            "stop": (report["global_step"], report["stop_reason"].split(":")[0]),
            "evaluations": {event.step: str(event.tensor_proto) for event in losses},
            "architectures": {f.name: f.read_text() for f in model.glob("architecture-*.json")},
        }

    def watch_tasks(self, model):
        return watch_finished_tasks(model)

    def get_location(self, model):
        """Return the --model-dir of the run whose result is read from the directory `model`."""
        return model

    def has_manifest(self, model):
        return (model / "adagrow.json").exists()

    def train_with_kills(self, model, kill_count, rng):
        """Train `model` to completion, with at most `kill_count` kills."""
        counts, max_step, killed = Counter(runs=1), 0, True
        with self.watch_tasks(model) as tasks:
            while killed:
                delay = (
                    rng.uniform(0, 0.7 * self.duration_seconds)
                    if counts["kills"] < kill_count
                    else None
                )
                killed, steps = self.train(self.get_location(model), delay)
                counts["kills"] += killed
                if steps and not self.tasks:
                    assert max_step - (steps[0] - 1) < CHECKPOINT_INTERVAL_STEPS, (
                        max_step,
                        steps[0],
                    )
                    counts["repeated_steps"] += sum(step <= max_step for step in steps)
                max_step = max([max_step, *steps])
                if killed and self.has_manifest(model):
                    self.run_adagrow("predict", self.get_location(model), self.data)
        if tasks is not None:
            assert sorted(tasks) == sorted(self.tasks), "a finished task was trained again"
            counts.update(tasks=len(tasks), tasks_finished_twice=len(tasks) - len(set(tasks)))
        for key, value in self.read_outcome(model).items():
            assert value == self.expected[key], f"the {key} of {model} differ"
        return counts


class BucketKillTestCase(KillTestCase):
    def __init__(self, s3_port, *arguments):
        self.bucket = Bucket(s3_port)
        self.environment = self.bucket.environment
        super().__init__(*arguments)
        start_time = time.monotonic()
        self.train(f"{self.bucket.uri}/uninterrupted")
        self.duration_seconds = time.monotonic() - start_time

    @contextlib.contextmanager
    def watch_tasks(self, model):
        yield None
        self.bucket.download(model.name, model)

    def get_location(self, model):
        return f"{self.bucket.uri}/{model.name}"

    def has_manifest(self, model):
        return "adagrow.json" in self.bucket.list_keys(model.name)


def main(make_case, bin_directory, kill_count=200, seed=0):
    rng = random.Random(seed)
    for index, (name, options) in enumerate(CASES.items()):
        case_kill_count, counts = (kill_count + index) // len(CASES), Counter()
        with tempfile.TemporaryDirectory() as directory:
            case = make_case(bin_directory / "adagrow", Path(directory), options)
            while counts["kills"] < case_kill_count:
                assert counts["runs"] < MAX_RUNS_PER_KILL * case_kill_count, (
                    "runs finish before each kill"
                )
                model = Path(directory) / str(counts["runs"])
                counts.update(case.train_with_kills(model, case_kill_count - counts["kills"], rng))
        print(json.dumps({"case": name, **counts, "identical_predictions": True}), flush=True)


if __name__ == "__main__":
    positional = [argument for argument in sys.argv[1:] if argument != "--bucket"]
    if not 1 <= len(positional) <= 3:
        sys.exit(__doc__)
    with contextlib.ExitStack() as stack:
        case_factory = KillTestCase
        if "--bucket" in sys.argv:
            port = stack.enter_context(start_s3_server())
            case_factory = functools.partial(BucketKillTestCase, port)
        main(case_factory, Path(positional[0]), *map(int, positional[1:]))
