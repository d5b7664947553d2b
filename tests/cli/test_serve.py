"""Each request form of TensorFlow Serving's REST API, against a server on loopback."""

import base64
import contextlib
import http.client
import json
import math
import re
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    QUICK_OPTIONS,
    make_customers,
    read_until,
    run_expecting_input_error,
    run_predict,
    run_train,
    select_label,
    start_process,
    wait_until,
    write_csv,
)

COLUMNS = ["age", "income", "city", "joined"]
ROWS = [
    {"age": 31, "income": 2500.5, "city": "Oslo", "joined": "2023-03-04"},
    {"age": 58, "income": None, "city": "Zürich", "joined": "2024-01-31"},
]


class RestClient:
    def __init__(self, port):
        self.port = port

    def send_request(self, path, body=None, method=None, headers=None):
        """Return the status, the body and the headers of the response."""
        text = json.dumps(body) if isinstance(body, dict | list) else body
        connection = http.client.HTTPConnection("127.0.0.1", self.port, COMMAND_TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request(
                method or ("GET" if text is None else "POST"), path, text, headers or {}
            )
            response = connection.getresponse()
            return response.status, response.read().decode(), response.headers

    def request_json(self, path="", body=None, expected_status=200):
        actual_status, text, headers = self.send_request("/v1/models/model" + path, body)
        assert (actual_status, headers["Content-Type"]) == (expected_status, "application/json"), (
            text
        )
        return json.loads(text)

    def get_versions(self):
        return [int(entry["version"]) for entry in self.request_json()["model_version_status"]]


@contextlib.contextmanager
def start_server(model, *options):
    command = [BIN / "adagrow", "serve", model, "--port", 0, *options]
    with start_process(*command, stdout=subprocess.PIPE, env={}) as process:
        first_line = read_until(process.stdout.fileno(), b"\n").decode()
        address = re.search(r"http://127\.0\.0\.1:(\d+)/", first_line)
        yield RestClient(int(address[1]))
        process.terminate()
        assert process.wait(COMMAND_TIMEOUT_SECONDS) == 0


def train_on_customers(directory, label, *options):
    data = write_csv(select_label(make_customers(400, seed=0), label), directory / f"{label}.csv")
    return run_train(data, label, directory / label, *QUICK_OPTIONS, *options)


@pytest.fixture(scope="module")
def models_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    train_on_customers(directory, "churn")
    train_on_customers(directory, "spend")
    write_csv(pd.DataFrame(ROWS), directory / "rows.csv")
    return directory


@pytest.fixture(scope="module")
def classifier_client(models_directory):
    with start_server(models_directory / "churn") as client:
        yield client


@pytest.fixture(scope="module")
def regressor_client(models_directory):
    with start_server(models_directory / "spend") as client:
        yield client


@pytest.fixture(scope="module")
def expected(models_directory):
    classes = run_predict(models_directory / "churn", models_directory / "rows.csv")
    return {
        "scores": pytest.approx(classes.filter(like="probability").to_numpy(), abs=1e-7),
        "classes": classes.prediction.tolist(),
        "spend": pytest.approx(
            run_predict(
                models_directory / "spend", models_directory / "rows.csv"
            ).prediction.tolist()
        ),
    }


def test_status_and_metadata_describe_model(classifier_client):
    ok_status = {"error_code": "OK", "error_message": ""}
    status = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": ok_status}]}
    for version in ["", "/versions/1", "/labels/latest"]:
        assert classifier_client.request_json(version) == status
        metadata = classifier_client.request_json(version + "/metadata")
        assert metadata["model_spec"] == {"name": "model", "signature_name": "", "version": "1"}
    assert json.loads(classifier_client.send_request("/v1/models/churn")[1]) == status
    signatures = metadata["metadata"]["signature_def"]["signature_def"]
    default = signatures["serving_default"]
    assert default["method_name"] == "tensorflow/serving/classify"
    types = [default["inputs"][name]["dtype"] for name in COLUMNS]
    assert types == ["DT_DOUBLE", "DT_DOUBLE", "DT_STRING", "DT_STRING"]
    for name, signature in signatures.items():
        outputs = classifier_client.request_json(
            ":predict", {"signature_name": name, "inputs": ROWS}
        )["outputs"]
        for key, info in signature["outputs"].items():
            values = outputs[key] if len(signature["outputs"]) > 1 else outputs
            shape = [int(dim["size"]) for dim in info["tensor_shape"]["dim"]]
            assert np.shape(values) == (len(ROWS), *shape[1:])


def test_predict_accepts_row_and_columnar_formats(classifier_client, expected):
    rows = classifier_client.request_json(":predict", {"instances": ROWS})["predictions"]
    assert np.array([row["scores"] for row in rows]) == expected["scores"]
    assert [row["prediction"] for row in rows] == expected["classes"]
    assert rows[0]["classes"] == ["no", "yes"]
    inputs = {name: [row[name] for row in ROWS] for name in COLUMNS}
    columns = classifier_client.request_json("/versions/1:predict", {"inputs": inputs})["outputs"]
    assert columns == {key: [row[key] for row in rows] for key in rows[0]}
    all_outputs = classifier_client.request_json(
        "/labels/latest:predict", {"signature_name": "predict", "inputs": inputs}
    )
    assert np.array(all_outputs["outputs"]["probabilities"]) == expected["scores"]


def encode_base64(text):
    return {"b64": base64.b64encode(text.encode()).decode()}


@pytest.mark.parametrize(
    "body",
    [
        {"instances": [list(row.values()) for row in ROWS]},
        {"instances": [[list(row.values())] for row in ROWS]},
        {"instances": [{k: [v] for k, v in row.items()} for row in ROWS]},
        {"instances": [{**row, "city": encode_base64(row["city"])} for row in ROWS]},
        {"instances": [{**row, "age": str(row["age"]), "unread": [1, 2]} for row in ROWS]},
        {"instances": [ROWS[0], {**ROWS[1], "income": math.nan}]},
        {"instances": [ROWS[0], {**ROWS[1], "income": []}]},
        {"inputs": [list(row.values()) for row in ROWS]},
        {"inputs": {name: [[row[name]] for row in ROWS] for name in COLUMNS}},
        {"signature_name": "serving_default", "instances": ROWS},
    ],
)
def test_equivalent_request_encodings_give_same_predictions(regressor_client, expected, body):
    [values] = regressor_client.request_json(":predict", body).values()
    assert [value for [value] in values] == expected["spend"]


def encode_example(row):
    """Return a serialized tf.train.Example, in Base64."""

    def encode_field(number, payload):
        return bytes([number << 3 | 2, len(payload)]) + payload

    def encode_feature(value):
        if isinstance(value, str):
            return encode_field(1, encode_field(1, value.encode()))
        is_integer = isinstance(value, int)
        return encode_field(
            3 if is_integer else 2,
            encode_field(1, struct.pack("<b" if is_integer else "<f", value)),
        )

    entries = [
        encode_field(1, encode_field(1, k.encode()) + encode_field(2, encode_feature(v)))
        for k, v in row.items()
        if v
    ]
    return {"b64": base64.b64encode(encode_field(1, b"".join(entries))).decode()}


def test_predict_accepts_serialized_examples(regressor_client, expected):
    examples = list(map(encode_example, ROWS))
    for body in [
        {"instances": examples},
        {"instances": [{"examples": example} for example in examples]},
        {"inputs": {"inputs": examples}},
    ]:
        [values] = regressor_client.request_json(":predict", body).values()
        assert [value for [value] in values] == expected["spend"]
    assert (
        "instances[0]: b64 is not a serialized tf.train.Example"
        in regressor_client.request_json(":predict", {"instances": [encode_base64("x")]}, 400)[
            "error"
        ]
    )


def test_multi_value_tensors_feed_declared_features(tmp_path):
    rng = np.random.default_rng(0)
    signal, sensor = rng.normal(size=(300, 5)), rng.normal(size=(300, 2, 2))
    columns = {"tag": ["foo", "bar"] * 150, "signal": signal.tolist(), "sensor": sensor.tolist()}
    flat = pd.DataFrame({**columns, "sensor": list(sensor.reshape(-1, 4)), "y": signal[:, 3]})
    flat.to_parquet(data := tmp_path / "a.parquet")
    section = '[[feature]]\nkind = "numeric"\nkey = "{}"\nshape = {}\n'
    (config := tmp_path / "a.toml").write_text(
        section.format("signal", 5) + section.format("sensor", 4)
    )
    model = run_train(
        data, "y", tmp_path / "m", "--stream", "--config", config, "--max-iterations", 1
    )
    assert "[[feature]] 'sensor'" in run_expecting_input_error(
        "export", model, "--output", tmp_path / "a.onnx"
    )
    expected_predictions = run_predict(model, data)
    assert expected_predictions.prediction.nunique() > 2
    with start_server(model) as client:
        rows = client.request_json(
            ":predict", {"instances": pd.DataFrame(columns).to_dict("records")}
        )
        np.testing.assert_allclose(rows["predictions"], expected_predictions)
        np.testing.assert_allclose(
            client.request_json(":predict", {"inputs": columns})["outputs"], expected_predictions
        )


def test_infinities_are_parsed_outside_strings_only(regressor_client, models_directory):
    rows = [{**ROWS[0], "age": age, "city": 'a\\" NaN ['} for age in (math.inf, -math.inf, -3e-2)]
    expected_predictions = run_predict(
        models_directory / "spend", write_csv(pd.DataFrame(rows), models_directory / "extreme.csv")
    ).prediction
    assert regressor_client.request_json(":regress", {"examples": rows})[
        "results"
    ] == pytest.approx(expected_predictions.tolist())


def test_single_input_model_accepts_unnamed_values(tmp_path):
    frame = pd.DataFrame({"x": np.arange(300) % 10 + 0.5}).eval("y = x / 2 + 3")
    data = write_csv(frame, tmp_path / "half.csv")
    model = run_train(data, "y", tmp_path / "half", *QUICK_OPTIONS, "--task", "regression")
    expected_predictions = [[value] for value in run_predict(model, data).prediction[:3]]
    with start_server(model) as client:
        response = client.request_json(":predict", {"instances": [0.5, 1.5, 2.5]})
        np.testing.assert_allclose(response["predictions"], expected_predictions)
        np.testing.assert_allclose(
            client.request_json(":predict", {"inputs": [0.5]})["outputs"], expected_predictions[:1]
        )
        np.testing.assert_allclose(
            client.request_json(":predict", {"inputs": 0.5})["outputs"], expected_predictions[:1]
        )


def test_classify_and_regress_match_predict(classifier_client, regressor_client, expected):
    results = classifier_client.request_json(":classify", {"examples": ROWS})["results"]
    assert [[name for name, _ in pairs] for pairs in results] == [["no", "yes"]] * 2
    assert np.array([[score for _, score in pairs] for pairs in results]) == expected["scores"]
    signature_request = {"signature_name": "regression", "examples": ROWS}
    assert classifier_client.request_json("/versions/1:regress", signature_request)["results"] == [
        r[1][1] for r in results
    ]
    assert (
        regressor_client.request_json("/labels/latest:regress", {"examples": ROWS})["results"]
        == expected["spend"]
    )

    context = {"city": encode_base64("Oslo"), "joined": ["2023-03-04"]}
    context_request = {"context": context, "examples": [{"age": [31], "income": 2500.5}] * 3}
    assert (
        classifier_client.request_json(":classify", context_request)["results"] == results[:1] * 3
    )
    assert (
        "use :predict"
        in regressor_client.request_json(":classify", {"examples": ROWS}, 400)["error"]
    )


@pytest.mark.parametrize(
    ("path", "body", "status", "expected_message"),
    [
        (":predict", "", 400, "body is not valid JSON"),
        (":predict", '{"instances": [', 400, "body is not valid JSON"),
        (":predict", b'{"instances": "\xff"}', 400, "body is not valid JSON"),
        (":predict", [], 400, "object"),
        (":predict", {}, 400, "instances"),
        (":predict", {"instances": ROWS, "inputs": ROWS}, 400, "either"),
        (":predict", {"instances": []}, 400, "instances is empty"),
        (
            ":predict",
            {"instances": [ROWS[0], {"age": 1}]},
            400,
            "instances[1] is missing column 'income'",
        ),
        (":predict", {"instances": [[1, 2]]}, 400, "instances[0] has 2 values"),
        (":predict", {"instances": [{**ROWS[0], "age": "old"}]}, 400, "row 1, column 'age'"),
        (":predict", {"instances": [{**ROWS[0], "age": [1, 2]}]}, 400, "'age' has 2 values"),
        (":predict", {"instances": [{**ROWS[0], "joined": "soon"}]}, 400, "column 'joined'"),
        (":predict", {"instances": [{**ROWS[0], "city": {"a": 1}}]}, 400, "'city' is an object"),
        (
            ":predict",
            {"instances": [{**ROWS[0], "city": {"b64": "*"}}]},
            400,
            "column 'city': b64 is not valid Base64",
        ),
        (
            ":predict",
            {"inputs": {**ROWS[0], "city": ["a", "b"]}},
            400,
            "2 values for column 'city'",
        ),
        (":predict", {"inputs": {"age": [1]}}, 400, "inputs is missing column 'income'"),
        (":predict", {"signature_name": "x", "instances": ROWS}, 400, "signature_name 'x'"),
        (":predict", {"signature_name": 1, "instances": ROWS}, 400, "signature_name"),
        (":classify", {"instances": ROWS}, 400, "examples"),
        (":classify", {"examples": [1]}, 400, "examples[0]"),
        (":classify", {"examples": ROWS, "context": []}, 400, "context"),
        (
            ":classify",
            {"examples": ROWS, "context": {"age": 1}},
            400,
            "'age' is set both in context and in examples[0]",
        ),
        (":classify", {"signature_name": "predict", "examples": ROWS}, 400, "'classification'"),
        ("/versions/x", None, 400, "version 'x'"),
        ("/versions/2:predict", {"instances": ROWS}, 404, "Specific(model, 2)"),
        ("/labels/stable", None, 404, "stable"),
        ("s:predict", {"instances": ROWS}, 404, "Servable not found for request: Latest(models)"),
        ("/other", None, 404, "unknown path '/v1/models/model/other'"),
        (":predict", None, 405, "POST"),
        ("/metadata", {}, 405, "GET"),
    ],
)
def test_invalid_request_returns_descriptive_error(
    classifier_client, path, body, status, expected_message
):
    assert expected_message in classifier_client.request_json(path, body, status)["error"]


def test_request_size_limits_are_enforced(classifier_client):
    assert "nested" in classifier_client.request_json(":predict", "[" * 100_000, 400)["error"]
    assert (
        "32 MiB" in classifier_client.request_json(":predict", " " * ((32 << 20) + 1), 413)["error"]
    )
    assert (
        "values" in classifier_client.request_json(":predict", "[" + "0," * 4_000_001, 413)["error"]
    )
    many_rows = {"context": ROWS[0], "examples": [{}] * 500_000}
    assert "500000 rows" in classifier_client.request_json(":classify", many_rows, 413)["error"]
    long_text = {"context": {**ROWS[0], "city": "x" * (1 << 20)}, "examples": [{}] * 1000}
    assert "text" in classifier_client.request_json(":classify", long_text, 413)["error"]
    assert (
        len(classifier_client.request_json(":predict", {"instances": ROWS * 1000})["predictions"])
        == 2000
    )


def test_content_type_and_host_headers_are_validated(classifier_client):
    def get_status(**headers):
        http_headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return classifier_client.send_request(
            "/v1/models/model:predict", {"instances": ROWS * 100}, headers=http_headers
        )[0]

    assert get_status(Content_Type="application/x-www-form-urlencoded") == 200  # As curl -d sends.
    assert get_status(Content_Type="multipart/form-data; boundary=x") == 415
    assert get_status(Host=f"localhost:{classifier_client.port}") == 200
    assert get_status(Host="models.example") == 403


def test_health_and_prometheus_endpoints(models_directory):
    with start_server(
        models_directory / "spend", "--name", "model", "--allow-host", "models.example"
    ) as client:
        assert client.send_request("/health", headers={"Host": "models.example"})[0] == 200
        assert client.send_request("/v1/models/spend")[0] == 404
        client.request_json(":predict", {"instances": ROWS})
        client.request_json(":predict", {}, 400)
        text = client.send_request("/monitoring/prometheus/metrics")[1]
        assert "Address already in use" in run_expecting_input_error(
            "serve", models_directory / "spend", "--port", client.port
        )
    samples = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
    assert samples['adagrow_requests_total{api="predict",code="200"}'] == "1"
    assert samples['adagrow_requests_total{api="predict",code="400"}'] == "1"
    assert samples['adagrow_request_seconds_bucket{api="predict",le="+Inf"}'] == "2"
    assert (samples["adagrow_rows_total"], samples["adagrow_model_version"]) == ("2", "1")


def test_new_versions_are_loaded_without_failed_requests(models_directory, tmp_path):
    def publish_version(label, version):
        shutil.copytree(models_directory / label, tmp_path / "copying").rename(
            tmp_path / str(version)
        )

    def get_prediction_type(path=""):
        return type(client.request_json(path + ":predict", {"instances": ROWS})["predictions"][0])

    def request_until_new_version():
        wait_until(lambda: get_prediction_type() is dict, "version 10 responds", interval_seconds=0)

    publish_version("spend", 9)
    options = ("--poll-seconds", 0.02, "--version-label", "stable=9")
    with start_server(tmp_path, *options) as client:
        assert get_prediction_type() is list
        with ThreadPoolExecutor(3) as pool:
            futures = [pool.submit(request_until_new_version) for _ in range(3)]
            publish_version("churn", 10)
            for future in futures:
                future.result(COMMAND_TIMEOUT_SECONDS)  # Raises if any request failed.
        assert client.get_versions() == [10, 9]
        assert get_prediction_type("/labels/stable") is get_prediction_type("/versions/9") is list

        (tmp_path / "11").mkdir()  # Simulates an incomplete copy.
        shutil.copy(models_directory / "spend" / "adagrow.json", tmp_path / "11")
        failed_loads = re.compile(r"^adagrow_failed_loads_total [1-9]", re.MULTILINE)
        wait_until(lambda: failed_loads.search(client.send_request("/metrics")[1]), "a load fails")
        assert get_prediction_type() is dict
        shutil.copytree(models_directory / "spend" / "members", tmp_path / "11" / "members")
        wait_until(lambda: client.get_versions() == [11, 9], "version 11 is loaded")
        shutil.rmtree(tmp_path / "11")
        wait_until(lambda: client.get_versions() == [10, 9], "version 11 is unloaded")


def test_retrained_model_directory_is_reloaded(tmp_path):
    def request_predictions():
        return client.request_json(":regress", {"examples": ROWS})["results"]

    model = train_on_customers(tmp_path, "spend")
    with start_server(model, "--poll-seconds", 0.01) as client:
        before = request_predictions()
        retrain_options = (
            "--overwrite",
            "--seed",
            1,
            "--max-iterations",
            3,
            "--epochs",
            8,
            "--folds",
            2,
        )
        run_train(tmp_path / "spend.csv", "spend", model, *retrain_options)
        rows_file = write_csv(pd.DataFrame(ROWS), tmp_path / "rows.csv")
        after = pytest.approx(run_predict(model, rows_file).prediction.tolist())
        # The server may first load the model of an earlier iteration.
        wait_until(lambda: request_predictions() == after, "the final model is served")
        assert client.get_versions() != [1]
    assert before != after


def test_invalid_serve_options_are_rejected(models_directory, tmp_path):
    assert "holds no model" in run_expecting_input_error("serve", tmp_path, "--port", 0)
    serve = ("serve", models_directory / "spend", "--port", 0)
    assert "no export numbered 4" in run_expecting_input_error(
        *serve, "--version-label", "stable=4"
    )
    assert "LABEL=VERSION" in run_expecting_input_error(*serve, "--version-label", "stable")
    assert "--connections" in run_expecting_input_error(*serve, "--connections", 0)
    assert "--port" in run_expecting_input_error(
        "serve", models_directory / "spend", "--port", 70_000
    )


def test_nested_objects_are_flattened_as_in_files(tmp_path):
    rows = [
        {"user": {"age": i % 50, "home": {"city": "ab"[i % 2]}}, "y": i % 50 + i % 2 * 40.5}
        for i in range(200)
    ]
    rows[1]["user"] = None
    (data := tmp_path / "rows.json").write_text(json.dumps(rows))
    model = run_train(data, "y", tmp_path / "model", *QUICK_OPTIONS)
    expected = run_predict(model, data).prediction
    with start_server(model) as client:
        response = client.request_json(":predict", {"instances": rows})
        np.testing.assert_allclose(np.ravel(response["predictions"]), expected, rtol=1e-5)
        columns = {"user": {"age": [0], "home.city": ["a"]}}
        response = client.request_json(":predict", {"inputs": columns})
        np.testing.assert_allclose(np.ravel(response["outputs"]), expected[:1], rtol=1e-5)
        response = client.request_json(":predict", {"instances": [{"user": {"age": 1}}]}, 400)
        assert "missing column 'user.home.city'" in response["error"]
