"""adagrow.RunConfig: device functions, TF_CONFIG and the model directory."""

import functools
import hashlib
import json
from pathlib import Path

import estimator_helpers
import pytest
from estimator_helpers import DATA

import adagrow

make_estimator = estimator_helpers.make_estimator


def test_device_fn_places_variables(make_estimator):
    names = []

    def device_fn(op):
        names.append(op.name)
        return "/cpu:0"

    config = adagrow.RunConfig(device_fn=device_fn)
    assert config.replace(tf_random_seed=1).device_fn is device_fn
    make_estimator(config=config).train(DATA, steps=1)
    assert any(name.endswith("dense/kernel") for name in names)
    adagrow.RunConfig(device_fn=functools.partial(lambda op, task: "", task=1))
    setter = adagrow.replica_device_setter(cluster={"ps": ["a:1", "b:1"]})
    adagrow.RunConfig(device_fn=setter)
    devices = [setter(adagrow.devices.Operation("w", "VarHandleOp")) for _ in range(3)]
    assert devices == ["/job:ps/task:0", "/job:ps/task:1", "/job:ps/task:0"]
    setter = adagrow.replica_device_setter(7, ps_strategy=adagrow.devices.HashStrategy(7))
    server = int.from_bytes(hashlib.sha256(b"w").digest()) % 7
    assert setter(adagrow.devices.Operation("w", "VarHandleOp")) == f"/job:ps/task:{server}"


def test_operation_has_canonical_device_name():
    assert adagrow.devices.Operation("w", "VarHandleOp", "/gpu:0").device == "/device:GPU:0"


@pytest.mark.parametrize(
    "device_fn",
    [
        "/cpu:0",
        lambda: "",
        lambda x: "",
        lambda op, more: "",
        lambda op, more=1: "",
        lambda *op: "",
    ],
)
def test_device_fn_must_take_only_op_parameter(device_fn):
    with pytest.raises(adagrow.ConfigError) as exception_info:
        adagrow.RunConfig(device_fn=device_fn)
    assert exception_info.value.kind == "invalid:device_fn"


def test_run_config_reads_tf_config_and_validates_replace(monkeypatch):
    cluster = {"chief": ["a:1"], "worker": ["b:1", "c:1"], "ps": ["d:1"]}
    task = {"type": "worker", "index": 1}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
    config = adagrow.RunConfig()
    assert (config.is_chief, config.num_worker_replicas, config.master) == (False, 3, "grpc://c:1")
    assert config.replace(save_checkpoints_steps=5).save_checkpoints_secs is None
    assert config.save_checkpoints_secs == 600
    for fields, kind in [
        ({"keep_checkpoint_max": -1}, "invalid:keep_checkpoint_max"),
        ({"tf_random_seed": [1]}, "invalid:tf_random_seed"),
        ({"master": "x"}, "not_replaceable"),
    ]:
        with pytest.raises(adagrow.ConfigError) as exception_info:
            config.replace(**fields)
        assert exception_info.value.kind == kind


@pytest.mark.parametrize("task", ["chief", "ps", "evaluator"])
def test_temporary_model_directory_is_only_for_single_process(
    make_estimator, monkeypatch, tmp_path, task
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.warns(UserWarning, match="no model_dir"):
        standalone = make_estimator(model_dir=None)
    assert standalone.latest_checkpoint() is None
    assert [Path(standalone.model_dir)] == list(tmp_path.iterdir())
    cluster = {"chief": ["127.0.0.1:0"], "ps": ["127.0.0.1:0"]}
    config = {"cluster": cluster, "task": {"type": task, "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    with pytest.raises(adagrow.InputError, match="tasks of a cluster require a shared model_dir"):
        make_estimator(model_dir=None)
