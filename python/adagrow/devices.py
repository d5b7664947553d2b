"""Device specifications, and device functions that assign variables to parameter servers."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from adagrow import _core
from adagrow._core import DeviceSpec as DeviceSpec
from adagrow._core import Operation as Operation

DeviceFn: TypeAlias = Callable[[Operation], str | DeviceSpec | None]
ClusterSpec: TypeAlias = Mapping[str, Sequence[str] | Mapping[int, str]]


class GreedyLoadBalancingStrategy:
    """A `ps_strategy` that assigns each variable to the parameter server with the lowest load.

    Args:
        num_tasks: The number of parameter servers.
        load_fn: Returns an operation's load. By default the load is the variable's size in bytes.
    """

    def __init__(self, num_tasks: int, load_fn: Callable[[Operation], float] | None = None) -> None:
        self._native = _core.PsStrategy.make_greedy(num_tasks, load_fn)


class HashStrategy:
    """AdaNet's `ps_strategy`: the SHA-256 hash of the variable's name, modulo `num_tasks`."""

    def __init__(self, num_tasks: int) -> None:
        self._native = _core.PsStrategy.make_hash(num_tasks)


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: ClusterSpec | None = None,
    ps_ops: Sequence[str] | None = None,
    ps_strategy: GreedyLoadBalancingStrategy
    | HashStrategy
    | Callable[[Operation], int]
    | None = None,
) -> DeviceFn | None:
    """Returns a `device_fn` that places variables on parameter servers, or None if there are none.

    Args:
        ps_tasks: The number of parameter servers. Ignored if `cluster` is set.
        ps_device: The device of the parameter server job.
        worker_device: The device of all other operations.
        merge_devices: Whether to fill in the unset fields of an operation's existing device.
        cluster: A dict from job name to task addresses.
        ps_ops: The operation types to place on parameter servers. By default the variable types.
        ps_strategy: Chooses the server index for an operation. By default round-robin.
    """
    jobs = None
    if cluster is not None:
        jobs = {
            job: {int(i): tasks[i] for i in tasks}
            if isinstance(tasks, Mapping)
            else dict(enumerate(tasks))
            for job, tasks in cluster.items()
        }
    if isinstance(ps_strategy, GreedyLoadBalancingStrategy | HashStrategy):
        native_strategy: _core.PsStrategy | None = ps_strategy._native
    else:
        native_strategy = None if ps_strategy is None else _core.PsStrategy(ps_strategy)
    return _core.DeviceSetter.create(
        ps_tasks, ps_device, worker_device, merge_devices, jobs, ps_ops, native_strategy
    )
