"""Data, outputs and model directories in a bucket of an S3 server on loopback."""

import http.client
import itertools
import json
import re
import subprocess
import sys

import pytest
from cluster_job import ClusterJob
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    QUICK_OPTIONS,
    read_all_files,
    read_model_files,
    read_until,
    run_adagrow,
    run_process,
    run_train,
    start_process,
    wait_until,
)
from object_store_helpers import (
    ACCESS_KEY,
    SECRET_KEY,
    Bucket,
    FaultInjectingProxy,
    start_s3_server,
)
from stream_helpers import DEEPFM_OPTIONS, make_click_log
from training_helpers import build_train_arguments, read_summary

STEPWISE_OPTIONS = ("--search-space", "simple_dnn", "--holdout", 0.25, "--threads", 1)
STEPWISE_OPTIONS += ("--max-iteration-steps", 10**9, "--save-checkpoints-steps", 100)


@pytest.fixture(scope="module")
def s3_port():
    with start_s3_server() as port:
        yield port


@pytest.fixture
def bucket(s3_port):
    return Bucket(s3_port)


def start_adagrow(bucket, *arguments):
    options = {"env": bucket.environment, "stdout": subprocess.PIPE}
    return start_process(BIN / "adagrow", *arguments, **options)


def get_saved_step(bucket):
    report = bucket.run_adagrow("inspect", f"{bucket.uri}/m", "--json", expected_status=None).stdout
    return json.loads(report)["global_step"] if report else 0


def test_run_in_bucket_equals_local_run(bucket, data, tmp_path):
    options = (*STEPWISE_OPTIONS, "--max-steps", 300, "--exporters", "latest")
    options += ("--exports-to-keep", 2, "--keep-checkpoint-max", 2)
    local = run_train(data, "churn", tmp_path / "local", *options)
    model = f"{bucket.uri}/m"
    with FaultInjectingProxy(bucket.port, lambda request: None) as proxy:
        arguments = build_train_arguments(data, model, *options, "--eval-dir", f"{bucket.uri}/eval")
        result = bucket.run_adagrow(*arguments, environment=proxy.environment)

    copy = bucket.download("m", tmp_path / "copy")
    assert read_model_files(copy) == read_model_files(local)
    for name in ("members", "resume"):
        assert read_all_files(copy / name) == read_all_files(local / name)
    assert (copy / "checkpoint").read_text() == (local / "checkpoint").read_text()
    evaluations = bucket.download("eval", tmp_path / "eval")
    assert read_summary(evaluations, "loss") == read_summary(local / "eval", "loss")
    assert not bucket.list_keys("m/adagrow.lease")
    everything = b"".join(read_all_files(tmp_path).values()).decode("latin-1") + str(result)
    assert ACCESS_KEY not in everything
    assert SECRET_KEY not in everything

    exports = sorted((copy / "export" / "latest").iterdir())
    assert len(exports) == 2
    uploads = [line for line in proxy.requests if re.match(f"PUT .*/{exports[1].name}/", line)]
    assert uploads[-1].endswith("/adagrow.json")
    expected = run_adagrow("predict", local, data).stdout
    for path in (model, f"{model}/model.ckpt-300", f"{model}/export/latest/{exports[1].name}"):
        assert bucket.run_adagrow("predict", path, data).stdout == expected


def test_commands_read_and_write_objects(bucket, data, model, tmp_path):
    remote_data, remote_model = bucket.write("data/0.csv", data.read_bytes()), f"{bucket.uri}/m"
    out_of_fold = ("--out-of-fold", f"{bucket.uri}/folds.csv")
    bucket.run_adagrow(
        *build_train_arguments(remote_data, remote_model, *QUICK_OPTIONS, *out_of_fold)
    )
    assert len(bucket.read("folds.csv").splitlines()) == 401
    for key, command, arguments in (
        ("p.csv", "predict", (data, "--output")),
        ("m.onnx", "export", ("--format", "onnx", "--output")),
    ):
        run_adagrow(command, model, *arguments, tmp_path / key)
        bucket.run_adagrow(command, remote_model, *arguments, f"{bucket.uri}/{key}")
        assert bucket.read(key) == (tmp_path / key).read_bytes()

    for output, message in (
        (remote_data, "would overwrite an input file"),
        (f"{remote_model}/adagrow.json", "would overwrite a file of the model"),
        (remote_model, "is a directory"),
    ):
        arguments = ("predict", remote_model, remote_data, "--output", output)
        assert message in bucket.run_adagrow(*arguments, expected_status=2).stderr
    invalid_data = bucket.write("invalid.csv", b"other\n1\n")
    arguments = ("predict", remote_model, invalid_data, "--output", f"{bucket.uri}/p.csv")
    bucket.run_adagrow(*arguments, expected_status=2)
    assert bucket.read("p.csv") == (tmp_path / "p.csv").read_bytes()


def test_partitioned_data_set_streams_from_bucket(bucket, tmp_path):
    for day in range(2):  # Each file is larger than the first readahead.
        frame = make_click_log(30_000, day)
        for key, write in (
            (f"day={day}/part.parquet", frame.to_parquet),
            (f"day={day}/part.csv", frame.to_csv),
        ):
            path = tmp_path / "log" / key
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path, index=False)
            bucket.write(f"log/{key}", path.read_bytes())
    options = ("--label", "click", *DEEPFM_OPTIONS, "--max-steps", 20)
    outputs = []
    for root in (bucket.uri, tmp_path):
        model = tmp_path / f"model{len(outputs)}"
        bucket.run_adagrow("train", f"{root}/log/*/*.csv", "--model-dir", model, *options)
        output = ("--output", f"{root}/predictions.parquet")
        bucket.run_adagrow("predict", model, f"{root}/log/**/*.parquet", *output)
        outputs.append(read_model_files(model))
    assert outputs[0] == outputs[1]
    assert bucket.read("predictions.parquet") == (tmp_path / "predictions.parquet").read_bytes()


def test_oss_uses_its_own_variables(bucket, data, model):
    for key, content in read_all_files(model).items():
        bucket.write(f"m/{key}", content)
    environment = {
        "OSS_ENDPOINT": bucket.environment["AWS_ENDPOINT_URL"],
        "OSS_ACCESS_KEY_ID": ACCESS_KEY,
        "OSS_ACCESS_KEY_SECRET": SECRET_KEY,
        "AWS_SECRET_ACCESS_KEY": "wrong-secret",
    }
    result = bucket.run_adagrow("predict", f"oss://{bucket.name}/m", data, environment=environment)
    assert result.stdout == run_adagrow("predict", model, data).stdout
    result = bucket.run_adagrow(
        "predict", f"{bucket.uri}/m", data, environment=environment, expected_status=1
    )
    assert re.search(f"{bucket.uri}/m.*ACCESS_DENIED.*credentials", result.stderr)
    assert "wrong-secret" not in result.stderr


def test_invalid_uris_are_rejected_without_printing_credentials(bucket, data):
    uri = f"s3://{ACCESS_KEY}:{SECRET_KEY}@{bucket.name}/m"
    for arguments in (
        build_train_arguments(data, uri),
        build_train_arguments(uri, f"{bucket.uri}/m"),
        ("predict", uri, data),
        ("predict", f"{bucket.uri}/m", data, "--output", uri),
        ("serve", uri, "--port", 0),
    ):
        stderr = bucket.run_adagrow(*arguments, expected_status=2).stderr
        assert "has no valid bucket name" in stderr
        assert SECRET_KEY not in stderr
    result = bucket.run_adagrow("predict", f"{bucket.uri}/none", data, expected_status=2)
    assert "holds no model" in result.stderr


def test_second_trainer_is_rejected_kill_resumes_and_stop_object_ends_run(bucket, data):
    model = f"{bucket.uri}/m"
    arguments = build_train_arguments(data, model, *STEPWISE_OPTIONS)
    with start_adagrow(bucket, *arguments):
        wait_until(lambda: get_saved_step(bucket) > 0, "a checkpoint is saved")
        result = bucket.run_adagrow(*arguments, expected_status=2)
        assert "another adagrow is training" in result.stderr
    killed_step = get_saved_step(bucket)
    with start_adagrow(bucket, *arguments) as process:
        wait_until(lambda: get_saved_step(bucket) > killed_step, "the run has resumed")
        bucket.run_adagrow("watch", model, "--stop-if-lower", "loss", "--lower-threshold", 9)
        stdout = process.communicate(timeout=COMMAND_TIMEOUT_SECONDS)[0]
    assert process.returncode == 0
    assert f"{model}/OSS_STOP_SIGNAL exists" in stdout.decode()


def test_transient_errors_are_retried(bucket, data, model, tmp_path):
    request_indices = itertools.count(1)

    def get_fault(request):
        return {0: "throttle", 11: "reset"}.get(next(request_indices) % 23)

    with FaultInjectingProxy(bucket.port, get_fault) as proxy:
        arguments = build_train_arguments(data, f"{bucket.uri}/m", *QUICK_OPTIONS)
        bucket.run_adagrow(*arguments, environment=proxy.environment)
    assert next(request_indices) > 46
    assert read_model_files(bucket.download("m", tmp_path / "copy")) == read_model_files(model)


def test_outages_lose_no_committed_checkpoint(bucket, data, tmp_path):
    options = (*STEPWISE_OPTIONS, "--max-steps", 400, "--keep-checkpoint-max", 1)
    arguments = build_train_arguments(data, f"{bucket.uri}/m", *options)
    # Each outage begins at the given occurrence of a request, and lasts until the process exits.
    for pattern, occurrence, expected_step in (
        (r"PUT .*/m/adagrow\.json", 2, 100),
        (r"GET .*/m/members/", 1, 100),
        (r"DELETE .*/m/resume/", 2, 300),
    ):
        matches = []

        def get_fault(request, pattern=pattern, occurrence=occurrence, matches=matches):
            matches.extend(re.findall(pattern, request))
            return "reset" if len(matches) >= occurrence else None

        with FaultInjectingProxy(bucket.port, get_fault) as proxy:
            environment = proxy.environment | {"AWS_MAX_ATTEMPTS": "2"}
            result = bucket.run_adagrow(*arguments, environment=environment, expected_status=1)
        assert "corrupt" not in result.stderr
        assert get_saved_step(bucket) >= expected_step
    assert "corrupt" not in bucket.run_adagrow(*arguments).stderr
    local = run_train(data, "churn", tmp_path / "local", *options)
    assert read_model_files(bucket.download("m", tmp_path / "copy")) == read_model_files(local)


def test_server_loads_new_exports(bucket, data):
    def get_versions():
        connection = http.client.HTTPConnection("127.0.0.1", port, COMMAND_TIMEOUT_SECONDS)
        connection.request("GET", "/v1/models/model")
        statuses = json.load(connection.getresponse())["model_version_status"]
        connection.close()
        return [status["version"] for status in statuses]

    def train(step_count):
        options = (*STEPWISE_OPTIONS, "--max-steps", step_count, "--exporters", "final")
        result = bucket.run_adagrow(*build_train_arguments(data, f"{bucket.uri}/m", *options))
        return re.search(r"export/final/(\d+)", result.stderr)[1]

    first_version = train(1)
    bucket.write("m/export/final/2000000000/evaluation.json", b"{}")  # An interrupted upload.
    options = ("--port", 0, "--poll-seconds", 0.05)
    with start_adagrow(bucket, "serve", f"{bucket.uri}/m/export/final", *options) as process:
        port = int(re.search(rb":(\d+)/", read_until(process.stdout.fileno(), b"\n"))[1])
        assert get_versions() == [first_version]
        second_version = train(2)
        wait_until(lambda: get_versions() == [second_version], "the new export is served")
        process.terminate()
        assert process.wait(COMMAND_TIMEOUT_SECONDS) == 0
    assert not bucket.list_keys("m/export/final/2000000000")


def test_cluster_trains_into_bucket_through_rendezvous_directory(bucket, data, model, tmp_path):
    class BucketJob(ClusterJob):
        def launch_process(self, task, command, env, **popen_options):
            return subprocess.Popen(command, env=env | bucket.environment, **popen_options)

    command = build_train_arguments(data, f"{bucket.uri}/m", *QUICK_OPTIONS)
    with BucketJob(tmp_path, command, workers=1) as job:
        assert job.start("chief-0").wait_for_exit_statuses() == {"chief-0": 2}
        assert "--rendezvous-dir" in job.read_log("chief-0")
        job.start(options=("--rendezvous-dir", tmp_path / "shared")).wait_for_success()
    result = bucket.run_adagrow("predict", f"{bucket.uri}/m", data)
    assert result.stdout == run_adagrow("predict", model, data).stdout


PYTHON_PROGRAM = """
import pathlib, sys
import adagrow, pytest

root, data = sys.argv[1:]
head = adagrow.BinaryClassHead(label="churn")
estimator = adagrow.Estimator(head, "simple_dnn", 20, model_dir=f"{root}/m")
_, exports = adagrow.train_and_evaluate(
    estimator,
    adagrow.TrainSpec(data, max_steps=5),
    adagrow.EvalSpec(data, exporters=[adagrow.FinalExporter("final")]),
)
assert (estimator.latest_checkpoint(), estimator.eval_dir()) == (
    f"{root}/m/model.ckpt-5", f"{root}/m/eval"
)
model = estimator.load_model()
model.save(f"{root}/saved")
with pytest.raises(adagrow.InputError, match="not empty"):
    model.save(f"{root}/saved")
paths = [*exports, estimator.export_saved_model(f"{root}/exports"), f"{root}/saved"]
assert all(path.startswith(root) for path in paths)
for path in [*paths, pathlib.Path(root, "saved")]:
    assert (adagrow.load(path).predict_proba(data) == model.predict_proba(data)).all()
"""


def test_python_accepts_and_returns_uris(bucket, data, tmp_path):
    remote_data = bucket.write("data.csv", data.read_bytes())
    environment = bucket.environment | {"PYTHONPATH": ":".join(sys.path)}
    command = (sys.executable, "-c", PYTHON_PROGRAM, bucket.uri, remote_data)
    (warning,) = run_process(*command, env=environment, cwd=tmp_path).stderr.splitlines()
    assert "training ignores 1 column: 'customer_id'" in warning
    assert list(tmp_path.iterdir()) == [data]
