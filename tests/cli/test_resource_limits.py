"""The default thread count and the memory limit follow the environment of the process."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BIN, COMMAND_TIMEOUT_SECONDS, QUICK_OPTIONS, run_process, start_process
from training_helpers import build_train_arguments


def make_mock_cgroup_prefix(files):
    """Return a command prefix under which /sys/fs/cgroup holds only `files`, a dict of texts."""
    script = "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir cpu memory"
    script += "".join(f" && echo '{text}' > {name}" for name, text in files.items())
    prefix = ["unshare", "--user", "--map-root-user", "--mount"]
    prefix += ["sh", "-c", f'{script} && exec "$@"', "sh"]
    if run_process(*prefix, "true", expected_status=None).returncode != 0:
        pytest.skip("needs user and mount namespaces")
    return prefix


def measure_max_thread_count(*command, **popen_options):
    thread_counts = [1]
    deadline = time.monotonic() + COMMAND_TIMEOUT_SECONDS
    with start_process(*command, stdout=subprocess.DEVNULL, **popen_options) as process:
        while process.poll() is None:
            assert time.monotonic() < deadline
            thread_counts.append(len(list(Path(f"/proc/{process.pid}/task").iterdir())))
            time.sleep(0.001)
    assert process.returncode == 0
    return max(thread_counts)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs at least 2 CPUs")
@pytest.mark.parametrize(
    ("cgroup_files", "variables"),
    [
        ({"cpu.max": "100000 100000"}, {}),
        ({"cpu/cpu.cfs_quota_us": 50_000, "cpu/cpu.cfs_period_us": 100_000}, {}),
        ({}, {"OMP_NUM_THREADS": "1"}),
        ({}, {"OMP_NUM_THREADS": "1,4"}),
    ],
)
def test_default_thread_count_respects_limits(data, tmp_path, cgroup_files, variables):
    command = [
        *(make_mock_cgroup_prefix(cgroup_files) if cgroup_files else ()),
        BIN / "adagrow",
        *build_train_arguments(data, tmp_path / "m", "--max-iterations", 1, "--overwrite"),
        # Long folds, so that the sampling cannot miss a worker thread.
        *("--learners", "networks", "--folds", 2, "--epochs", 100, "--patience-candidate", 100),
    ]
    environment = {"PATH": os.environ["PATH"]} | variables
    expected = measure_max_thread_count(*command, "--threads", 1, env=environment)
    assert measure_max_thread_count(*command, env=environment) <= expected
    assert measure_max_thread_count(*command, "--threads", 4, env=environment) > expected


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_table_over_the_cgroup_memory_limit_is_rejected(data, tmp_path, name):
    arguments = build_train_arguments(data, tmp_path / "m", *QUICK_OPTIONS)
    prefix = make_mock_cgroup_prefix({name: 4096})
    assert "--stream" in run_process(*prefix, BIN / "adagrow", *arguments, expected_status=2).stderr
