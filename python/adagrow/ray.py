"""Launches a distributed training job on Ray.

    def train():
        adagrow.Estimator(head, "automatic", model_dir="/shared/model", threads=4).train("x.csv")

    adagrow.ray.run(train, workers=7, cpus_per_task=4)

Ray only starts the processes and sets TF_CONFIG for each. The tasks rendezvous and communicate as
under any other launcher, so the model directory must be on a file system that all nodes share.
"""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from adagrow.errors import InputError

Result = TypeVar("Result")


def _run_task(
    train_fn: Callable[[], Result], task_counts: Mapping[str, int], job: str, index: int
) -> Result | None:
    cluster = {name: [""] * task_count for name, task_count in task_counts.items() if task_count}
    host = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
    cluster[job][index] = f"{host}:0"  # A task needs only its own address.
    task = {"type": job, "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    result = train_fn()
    return result if job == "chief" else None


def run(
    train_fn: Callable[[], Result],
    *,
    workers: int = 1,
    ps: int = 0,
    evaluator: bool = False,
    cpus_per_task: float = 1,
    worker_restarts: int = 3,
    timeout_secs: float = 600,
) -> Result:
    """Calls `train_fn` once in each task of a new job, and returns the chief's result.

    Args:
        train_fn: Creates an Estimator and trains it. Create any RunConfig inside this function;
            one created outside it does not see the job's TF_CONFIG.
        workers: The number of workers in addition to the chief, which also trains.
        ps: The number of parameter servers.
        evaluator: Whether a separate task evaluates and exports.
        cpus_per_task: The CPUs that Ray reserves for each task. Set `threads` to the same number.
        worker_restarts: How many times Ray restarts a worker whose process died.
        timeout_secs: Seconds to wait for Ray to reserve resources for all tasks.
    """
    task_counts = {"chief": 1, "worker": workers, "ps": ps, "evaluator": int(evaluator)}
    for name, count in (("workers", workers), ("ps", ps)):
        if count < 0:
            raise InputError(f"{name} must be at least 0; got {count}")
    tasks = [(job, index) for job, task_count in task_counts.items() for index in range(task_count)]
    group = placement_group([{"CPU": cpus_per_task} for _ in tasks])
    try:
        if not group.wait(timeout_secs):
            raise TimeoutError(
                f"Ray could not reserve {len(tasks)} tasks with cpus_per_task={cpus_per_task} "
                f"within timeout_secs={timeout_secs}; request fewer resources, or add nodes"
            )
        remote: Any = ray.remote(num_cpus=cpus_per_task, max_calls=1)(_run_task)
        calls = [
            remote.options(
                max_retries=worker_restarts if job == "worker" else 0,
                scheduling_strategy=PlacementGroupSchedulingStrategy(group, bundle_index),
            ).remote(train_fn, task_counts, job, index)
            for bundle_index, (job, index) in enumerate(tasks)
        ]
        # Propagate errors immediately, or a task that fails before joining would block the others.
        # A crashed worker is ignored, because the job continues without it.
        pending_tasks = dict(zip(calls, tasks, strict=True))
        while any(job != "worker" for job, _ in pending_tasks.values()):
            (finished_call,), _ = ray.wait(list(pending_tasks))
            try:
                ray.get(finished_call)
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError):
                if pending_tasks[finished_call][0] != "worker":
                    raise
            del pending_tasks[finished_call]
        # Let the workers' hooks finish.
        ray.wait(list(pending_tasks), num_returns=len(pending_tasks), timeout=5)
        return cast(Result, ray.get(calls[0]))
    finally:
        remove_placement_group(group)
