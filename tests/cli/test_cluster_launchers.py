"""Task roles from the environment of mpirun, torchrun and Slurm."""

import json
import os

import cluster_helpers
import pytest
from cluster_helpers import CLASSIC_OPTIONS, NO_DELAY_OPTIONS
from conftest import BIN, run_inspect, run_process

data, model = cluster_helpers.data, cluster_helpers.model


def test_job_runs_under_mpirun(data, model):
    command = [
        BIN / "adagrow",
        "train",
        data,
        "--label",
        "churn",
        "--model-dir",
        model,
        *CLASSIC_OPTIONS,
    ]
    command += [*NO_DELAY_OPTIONS, "--replication", "round_robin", "--max-iterations", 1]
    environment = {"PATH": os.environ["PATH"], "ADAGROW_PS_TASKS": "1"}
    result = run_process("mpirun", "-n", 3, *command, env=environment)
    assert "worker-0 has trained" in result.stderr
    assert {v["device"] for v in run_inspect(model)["placement"]} == {"/job:ps/task:0"}


@pytest.mark.parametrize(
    "names",
    [
        ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"),
    ],
)
def test_launcher_environment_determines_task(names):
    def get_task(*values, **extra_variables):
        environment = dict(zip(names, map(str, values), strict=True)) | extra_variables
        command = [BIN / "adagrow", "cluster", "--json"]
        result = run_process(*command, env=environment, expected_status=None)
        if result.returncode != 0:
            return result.stderr
        config = json.loads(result.stdout)
        return config["task_type"], config["task_id"], config["master"].removeprefix("grpc://")

    assert get_task(0, 4, 4) == ("chief", 0, "127.0.0.1:0")
    assert get_task(3, 4, 2) == ("worker", 2, os.uname().nodename + ":0")
    assert get_task(3, 4, 2, ADAGROW_PS_TASKS="2", ADAGROW_HOST="node") == ("ps", 1, "node:0")
    assert get_task(0, 1, 1) == get_task(3, 4, 4, TF_CONFIG="{}") == ("worker", 0, "")
    assert f"{names[0]} is '4'" in get_task(4, 4, 4)
