"""Measure ONNX export or the HTTP server on trained models.

deployment.py BIN onnx MODEL DATA [MODEL DATA]...   compare ONNX Runtime with `adagrow predict`
deployment.py BIN serve MODEL DATA [MODEL DATA]...  load test with wrk, during model reloads
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from commands import run_command

DURATION_SECONDS = 10
CONNECTION_COUNT = 32


def read_csv_as_strings(data: str | io.StringIO) -> pd.DataFrame:
    return pd.read_csv(data, dtype=str, keep_default_na=False, na_values=[""])


def compare_onnx(executable: Path, model: str, data: str, directory: Path) -> dict[str, Any]:
    file = directory / "model.onnx"
    run_command(executable, "export", model, "--output", file)
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    rows = read_csv_as_strings(data)
    inputs = {
        value_info.name: rows[[value_info.name]].fillna("").to_numpy(object)
        if value_info.type == "tensor(string)"
        else rows[[value_info.name]].to_numpy(float)
        for value_info in session.get_inputs()
    }
    *predicted_classes, values = session.run(None, inputs)
    expected = read_csv_as_strings(io.StringIO(run_command(executable, "predict", model, data)))
    result = {"rows": len(rows), "megabytes": round(file.stat().st_size / 1e6, 1)}
    if predicted_classes:
        difference = np.abs(values - expected.filter(like="probability_").to_numpy(float)).max()
        result["class_mismatches"] = int((predicted_classes[0] != expected.prediction).sum())
    else:
        [label] = json.loads(run_command(executable, "inspect", model, "--json"))["labels"][0][
            "columns"
        ]
        difference = np.abs(values - expected.prediction.to_numpy(float)).max()
        difference /= rows[label].astype(float).std()
    return {**result, "max_difference": float(f"{difference:.2g}")}


def load_test_server(executable: Path, model: str, data: str, directory: Path) -> dict[str, Any]:
    """Sends one row of `data` per request, and publishes a new model version every second."""
    exports = directory / "exports"
    shutil.copytree(model, exports / "1")
    rows = json.loads(pd.read_csv(data, nrows=500).to_json(orient="records"))
    bodies = ",".join(f"[==[{json.dumps({'instances': [row]})}]==]" for row in rows)
    script = directory / "requests.lua"
    script.write_text(
        f"local all, i = {{{bodies}}}, 0\n"
        "function init()\n"
        "  for k, body in ipairs(all) do all[k] = wrk.format('POST', nil, nil, body) end\n"
        "end\n"
        "function request() i = i % #all + 1 return all[i] end\n"
    )
    command = [str(executable), "serve", str(exports), "--port", "0", "--poll-seconds", "0.2"]
    popen_options: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, **popen_options) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().split()[-1]
            wrk_command = (
                f"wrk -t1 -c{CONNECTION_COUNT} -d{DURATION_SECONDS} --latency "
                f"-s {script} {url}:predict"
            )
            with subprocess.Popen(wrk_command.split(), **popen_options) as wrk:
                for version in range(2, DURATION_SECONDS):
                    time.sleep(1)
                    shutil.copytree(model, exports / "new").rename(exports / str(version))
                report = wrk.communicate()[0]
            with urllib.request.urlopen(url) as response:
                last_version = json.load(response)["model_version_status"][0]["version"]
            ticks = Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]
        finally:
            server.terminate()
    cpu_seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    request_count = int(re.findall(r"(\d+) requests in", report)[0])
    error_lines = "".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", report))
    return {
        "per_second": round(float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])),
        **dict(re.findall(r"^\s+(50%|99%)\s+(\S+)", report, re.MULTILINE)),
        "cpu_microseconds": round(cpu_seconds / request_count * 1e6),
        "failed": sum(map(int, re.findall(r"\d+", error_lines))),
        "last_version": int(last_version),
    }


def main() -> None:
    measure = {"onnx": compare_onnx, "serve": load_test_server}[sys.argv[2]]
    for model, data in zip(sys.argv[3::2], sys.argv[4::2], strict=True):
        with tempfile.TemporaryDirectory() as directory:
            result = measure(Path(sys.argv[1]) / "adagrow", model, data, Path(directory))
        print(json.dumps({"model": Path(model).name, **result}), flush=True)


if __name__ == "__main__":
    main()
