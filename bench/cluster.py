"""Compare two single-threaded workers with one process, and print one JSON line.

    cluster.py BIN_DIR search DATA LABEL [TRAIN OPTIONS...]   the automatic search
    cluster.py BIN_DIR stream ROWS BATCH REPLICATION...       DeepFM on the synthetic click log
    cluster.py BIN_DIR stop                                   shutdown latency of the tasks

Times are measured from the start of the first process to the exit of the last. Each process,
including the single-process baseline, is pinned to one core, so its threads cannot use a second.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clicks import write_clicks
from commands import run_command
from stream import DEEPFM, StreamBenchmark

Measurements = dict[str, Any]


@dataclass
class TaskResult:
    seconds: float
    bytes_written: int  # Socket writes; for the chief, also file writes.


def run_job(command: list[Any], jobs: dict[str, int]) -> dict[str, TaskResult]:
    cluster = {job: ["127.0.0.1:0"] * task_count for job, task_count in jobs.items()}
    tasks = [(job, index) for job, task_count in jobs.items() for index in range(task_count)]
    cores = sorted(os.sched_getaffinity(0))
    start_time, running, results = time.perf_counter(), {}, {}
    with tempfile.TemporaryFile("w+") as log_file:
        for task_number, (job, index) in enumerate(tasks):
            config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
            process = subprocess.Popen(
                ["taskset", "-c", str(cores[task_number % len(cores)]), *map(str, command)],
                env={"PATH": os.environ["PATH"], "TF_CONFIG": config},
                stdout=log_file,
                stderr=log_file,
            )
            running[process.pid] = f"{job}-{index}", process
        while running and (child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)):
            task, process = running.pop(child.si_pid)
            bytes_written = Path(f"/proc/{process.pid}/io").read_text().split()[3]
            results[task] = TaskResult(time.perf_counter() - start_time, int(bytes_written))
            if process.wait():
                log_file.seek(0)
                sys.exit(log_file.read())
    return results


def get_job_seconds(results: dict[str, TaskResult]) -> float:
    return max(task.seconds for task in results.values())


class ClusterBenchmark(StreamBenchmark):
    def make_train_command(self, model: str, *options: object) -> list[Any]:
        return [self.executable, "train", *options, "--model-dir", model, "--threads", 1]

    def measure_search(self, data: str, label: str, *options: str) -> Measurements:
        seconds, predictions = [], set()
        for jobs in ({"chief": 1}, {"chief": 1, "worker": 1}):
            with tempfile.TemporaryDirectory() as model:
                command = self.make_train_command(model, data, "--label", label, *options)
                seconds.append(get_job_seconds(run_job(command, jobs)))
                predictions.add(run_command(self.executable, "predict", model, data))
        return {
            "seconds": [round(duration, 2) for duration in seconds],
            "speedup": round(seconds[0] / seconds[1], 2),
            "identical_predictions": len(predictions) == 1,
        }

    def measure_deepfm(self, row_count: int, batch_size: str, replication: str) -> Measurements:
        jobs = {"chief": 1} if replication == "single_process" else {"chief": 1, "worker": 1}
        options = [*write_clicks(self.log_directory, row_count), "--label", "click", "--stream"]
        options += DEEPFM.replace("--batch-size 1024", f"--batch-size {batch_size}").split()
        if replication == "async":
            jobs["ps"] = 2
        with tempfile.TemporaryDirectory() as model:
            results = run_job(self.make_train_command(model, *options), jobs)
            steps = self.run_json_command("inspect", model)["global_step"]
            auc = self.run_json_command("evaluate", model, self.test_file)["auc"]
        measurements = {
            "seconds": round(get_job_seconds(results), 2),
            "steps": steps,
            "auc": round(auc, 5),
        }
        bytes_sent = {
            task: result.bytes_written for task, result in results.items() if task != "chief-0"
        }
        return measurements | {"bytes_sent": bytes_sent}

    def measure_stream(self, row_count: str, batch_size: str, *replications: str) -> Measurements:
        modes = ("single_process", *replications)
        measurements = {
            mode: self.measure_deepfm(int(row_count), batch_size, mode) for mode in modes
        }
        for mode in modes[1:]:
            speedup = measurements["single_process"]["seconds"] / measurements[mode]["seconds"]
            measurements[mode]["speedup"] = round(speedup, 2)
        return measurements

    def measure_stop(self) -> Measurements:
        """Times shutdown when the time limit expires during the other tasks' start delays."""
        options = [
            self.test_file,
            "--label",
            "click",
            "--search-space",
            "simple_dnn",
            "--time-limit",
            15,
        ]
        options += ["--holdout", 0.01, "--start-delay-secs", 600, "--max-iteration-steps", 10**9]
        with tempfile.TemporaryDirectory() as model:
            jobs = {"chief": 1, "worker": 1, "ps": 1, "evaluator": 1}
            results = run_job(
                self.make_train_command(model, *options, "--delay-secs-per-worker", 60), jobs
            )
        chief = results.pop("chief-0").seconds
        return {
            f"{task}_after_chief": round(result.seconds - chief, 3)
            for task, result in results.items()
        }


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[2] not in ("search", "stream", "stop"):
        sys.exit(__doc__)
    measure = getattr(ClusterBenchmark(Path(sys.argv[1])), f"measure_{sys.argv[2]}")
    print(json.dumps(measure(*sys.argv[3:])))
