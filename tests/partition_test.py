"""Run jobs across network namespaces, with a delay and then a partition. Needs root and `ip`.

    partition_test.py BIN_DIRECTORY

Each task runs in a separate namespace. This script forwards their packets with a delay of
DELAY_SECONDS, and drops them during a partition. It prints one JSON line per case, and fails if a
case loses training progress.
"""

import collections
import fcntl
import json
import os
import select
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["ADAGROW_BIN"] = sys.argv[1]
sys.path.insert(0, str(Path(__file__).parent / "cli"))

from cluster_job import ClusterJob, wait_for_steps
from conftest import (
    COMMAND_TIMEOUT_SECONDS,
    get_saved_step,
    make_customers,
    read_model_files,
    run_inspect,
    run_process,
    run_train,
    select_label,
    write_csv,
)

DELAY_SECONDS = 0.005
LOST_AFTER_SECONDS = 3
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
ADDRESSES = {"chief-0": "10.9.0.1", "worker-0": "10.9.0.2", "ps-0": "10.9.0.3"}
AUTOMATIC_OPTIONS = ("--folds", 4, "--threads", 1)
STEPWISE_OPTIONS = ("--search-space", "simple_dnn", "--max-iteration-steps", 10**9, "--threads", 1)
STEPWISE_OPTIONS += ("--save-checkpoints-steps", 20, "--delay-secs-per-worker", 0)


def create_namespace(address):
    """Move this thread to a new network namespace. Return its descriptor and its TUN device."""
    os.unshare(os.CLONE_NEWNET)
    tun_device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun_device, TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN | IFF_NO_PI))
    run_process("ip", "address", "add", f"{address}/24", "dev", "tun0")
    run_process("ip", "link", "set", "tun0", "mtu", 9000, "up")
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY), tun_device


class SimulatedNetwork:
    def __init__(self):
        self.namespaces, self.tun_devices, self.partitioned_tasks = {}, {}, set()
        for task, address in ADDRESSES.items():
            with ThreadPoolExecutor(1) as executor:
                self.namespaces[task], self.tun_devices[task] = executor.submit(
                    create_namespace, address
                ).result(COMMAND_TIMEOUT_SECONDS)
        threading.Thread(target=self.forward_packets, daemon=True).start()

    def forward_packets(self):
        task_by_address = {
            bytes(map(int, address.split("."))): task for task, address in ADDRESSES.items()
        }
        in_flight = collections.deque()
        while True:
            timeout_seconds = max(0, in_flight[0][0] - time.monotonic()) if in_flight else None
            for tun_device in select.select(
                list(self.tun_devices.values()), [], [], timeout_seconds
            )[0]:
                packet = os.read(tun_device, 65536)
                endpoints = task_by_address.get(packet[12:16]), task_by_address.get(packet[16:20])
                if all(endpoints) and self.partitioned_tasks.isdisjoint(endpoints):
                    in_flight.append((time.monotonic() + DELAY_SECONDS, endpoints[1], packet))
            while in_flight and in_flight[0][0] <= time.monotonic():
                _, task, packet = in_flight.popleft()
                os.write(self.tun_devices[task], packet)


class NamespacedJob(ClusterJob):
    def __init__(self, network, data, model, options, ps=0):
        command = ("train", data, "--label", "churn", "--model-dir", model, *options)
        super().__init__(model.parent, (*command, "--lost-after-secs", LOST_AFTER_SECONDS), 1, ps)
        self.network = network
        self.cluster_spec = {task[:-2]: [f"{ADDRESSES[task]}:2222"] for task in self.tasks}

    def launch_process(self, task, *arguments, **keywords):
        def launch_in_namespace():
            os.setns(self.network.namespaces[task], os.CLONE_NEWNET)
            return subprocess.Popen(*arguments, **keywords)

        with ThreadPoolExecutor(1) as executor:
            return executor.submit(launch_in_namespace).result(COMMAND_TIMEOUT_SECONDS)

    def partition_task(self, task, exiting_tasks):
        """Drop the packets of `task`. Return the seconds until `exiting_tasks` have failed."""
        start_time = time.monotonic()
        self.network.partitioned_tasks.add(task)
        for exiting_task in exiting_tasks:
            assert self.processes[exiting_task].wait(60) == 1
        self.network.partitioned_tasks.clear()
        return round(time.monotonic() - start_time, 1)


def check_search_with_partitioned_worker(network, data, model):
    with NamespacedJob(network, data, model, AUTOMATIC_OPTIONS) as job:
        job.start().wait_for_log("Iteration 0")
        seconds = job.partition_task("worker-0", ["worker-0"])
        job.wait_for_log("worker-0 was lost")
        job.start("worker-0").wait_for_success()
    assert read_model_files(model) == read_model_files(
        run_train(data, "churn", model.parent / "single_process", *AUTOMATIC_OPTIONS)
    )
    return {"seconds_until_exit": seconds, "identical_to_single_process": True}


def check_all_reduce_with_partitioned_worker(network, data, model):
    with NamespacedJob(network, data, model, STEPWISE_OPTIONS) as job:
        job.start()
        wait_for_steps(model, 60)
        before = get_saved_step(model)
        seconds = job.partition_task("worker-0", ["worker-0"])
        wait_for_steps(model, 60)
        job.start("worker-0").wait_for_log("worker-0 has joined")
        wait_for_steps(model, 60)
        (model / "OSS_STOP_SIGNAL").touch()
        assert job.wait_for_success().get_trained_count("worker-0") > 0
    return {"seconds_until_exit": seconds, "saved_before": before, "end": get_saved_step(model)}


def check_restart_after_partitioned_server(network, data, model):
    with NamespacedJob(network, data, model, STEPWISE_OPTIONS, ps=1) as job:
        job.start()
        wait_for_steps(model, 60)
        seconds = job.partition_task("ps-0", job.tasks)
        saved_global_step = run_inspect(model)["global_step"]
        job.start(options=("--steps", 40)).wait_for_success()
    assert run_inspect(model)["global_step"] >= saved_global_step + 40 > 40
    return {
        "seconds_until_exit": seconds,
        "saved_before": saved_global_step,
        "end": get_saved_step(model),
    }


def main():
    network = SimulatedNetwork()
    for case in (
        check_search_with_partitioned_worker,
        check_all_reduce_with_partitioned_worker,
        check_restart_after_partitioned_server,
    ):
        with tempfile.TemporaryDirectory() as directory:
            data = write_csv(
                select_label(make_customers(4000, seed=0), "churn"),
                Path(directory) / "customers.csv",
            )
            result = case(network, data, Path(directory) / "model")
            print(json.dumps({"case": case.__name__, **result}), flush=True)


if __name__ == "__main__":
    main()
