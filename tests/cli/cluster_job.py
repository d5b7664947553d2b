"""Starts the processes of a cluster on this machine."""

import json
import re
import subprocess

from conftest import BIN, COMMAND_TIMEOUT_SECONDS, get_saved_step, wait_until


def wait_for_steps(model, step_count=400):
    """Wait until the saved global step of `model` has advanced by `step_count`."""
    target = get_saved_step(model) + step_count
    wait_until(lambda: get_saved_step(model) >= target, f"step {target} is saved")


class ClusterJob:
    """A context manager that kills its tasks on exit. Task names have the form "worker-1"."""

    def __init__(self, directory, command, workers=0, ps=0, chief_type="chief", host="127.0.0.1"):
        self.directory, self.command = directory, [BIN / "adagrow", *map(str, command)]
        task_counts = {chief_type: 1, "worker": workers, "ps": ps}
        self.cluster_spec = {
            job: [f"{host}:2222"] * count for job, count in task_counts.items() if count
        }
        self.tasks = [f"{job}-{i}" for job, count in task_counts.items() for i in range(count)]
        self.processes = {}

    def __enter__(self):
        return self

    def __exit__(self, exception_type, *exception_info):
        for task in list(self.processes):
            self.kill(task)
            if exception_type:
                print(task, self.read_log(task), sep="\n")

    def start(self, *tasks, options=()):
        for task in tasks or self.tasks:
            job, index = task.split("-")
            config = {"cluster": self.cluster_spec, "task": {"type": job, "index": int(index)}}
            with (self.directory / f"{task}.log").open("w") as log:
                self.processes[task] = self.launch_process(
                    task,
                    [*self.command, *map(str, options)],
                    env={"TF_CONFIG": json.dumps(config)},
                    stdout=log,
                    stderr=log,
                )
        return self

    def launch_process(self, task, command, **popen_options):
        return subprocess.Popen(command, **popen_options)

    def read_log(self, task):
        return (self.directory / f"{task}.log").read_text()

    def wait_for_log(self, text, task="chief-0"):
        wait_until(
            lambda: text in self.read_log(task) or self.processes[task].poll() is not None,
            f"{task} logs {text!r}",
        )
        assert text in self.read_log(task)

    def kill(self, task):
        process = self.processes.pop(task)
        process.kill()
        process.wait(COMMAND_TIMEOUT_SECONDS)

    def wait_for_exit_statuses(self):
        return {
            task: process.wait(COMMAND_TIMEOUT_SECONDS) for task, process in self.processes.items()
        }

    def wait_for_success(self):
        assert self.wait_for_exit_statuses() == dict.fromkeys(self.processes, 0)
        return self

    def get_trained_count(self, task):
        """Return the number of folds or steps that a worker logged as trained, or 0."""
        match = re.search(r"has trained (\d+)", self.read_log(task))
        return int(match[1]) if match else 0
