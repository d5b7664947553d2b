"""Installs adagrow by each supported method, and tests it from outside the source tree.

usage: ./dev install-test [wheel] [pip] [conda] [cmake]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from sklearn.datasets import load_wine

ROOT = Path(__file__).resolve().parents[1]
PYTHON_SMOKE_TEST = """
# This import order is the most likely to expose conflicts with the bundled libraries.
import adagrow._core, pyarrow, pandas, sys
assert adagrow.__file__.startswith(sys.prefix), adagrow.__file__
table = pandas.read_parquet("wine.parquet")
x, y = table.drop(columns="target"), table["target"]
fitted = adagrow.Classifier(preset="fast").fit(x, y)
assert fitted.score(x, y) > 0.95
assert (adagrow.load("model").predict_proba(x) == fitted.predict_proba(x)).all()

# Windows-1252 decoding and Japanese word segmentation both need ICU's data.
open("latin.csv", "wb").write(("x,y\\n" + "1,caf\\xe9\\n2,\\u20ac\\n" * 20).encode("cp1252"))
estimator = adagrow.Estimator(adagrow.Head(label="y"), "simple_dnn", model_dir="latin")
assert set(estimator.train("latin.csv", steps=1).load_model().classes_) == {"caf\\xe9", "\\u20ac"}
words = ["\\u6771\\u4eac", "\\u5927\\u962a"] * 50
texts = {"note": [f"{word}\\u306b\\u884c\\u304f{row}" for row, word in enumerate(words)]}
classifier = adagrow.Classifier(preset="fast", text="note", max_iterations=1).fit(texts, words)
assert classifier.score(texts, words) == 1
"""
CMAKE_PROJECT = """
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)
find_package(adagrow 0.1 REQUIRED)
add_executable(train train.cc)
target_link_libraries(train PRIVATE adagrow::adagrow)
"""


def run_command(*command: str | Path, empty_environment: bool = False) -> None:
    """Runs `command` without PYTHONPATH, or with no variables at all if `empty_environment`."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(
        command, check=True, env={} if empty_environment else environment, stdout=sys.stderr
    )


def check_cluster_training(executable: Path) -> None:
    """Trains with a local chief and worker, which requires the Gloo module."""
    cluster = {"chief": ["127.0.0.1:0"], "worker": ["127.0.0.1:0"]}
    options = [
        "--label",
        "target",
        "--preset",
        "fast",
        "--max-iterations",
        "1",
        "--join-timeout-secs",
        "60",
    ]
    tasks = [
        subprocess.Popen(
            [executable, "train", "wine.csv", *options, "--model-dir", "shared"],
            env={"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}})},
            stdout=sys.stderr,
        )
        for job in cluster
    ]
    statuses = [task.wait() for task in tasks]
    assert statuses == [0, 0], statuses


def check_installation(prefix: Path, with_python: bool = True) -> None:
    executable = prefix / "bin" / "adagrow"
    options = ["--label", "target", "--preset", "fast", "--model-dir", "model"]
    run_command(executable, "train", "wine.parquet", *options, empty_environment=True)
    run_command(
        executable,
        "predict",
        "model",
        "wine.csv",
        "--output",
        "predictions.csv",
        empty_environment=True,
    )
    run_command(executable, "evaluate", "model", "wine.csv", empty_environment=True)
    if Path("/usr/include/gloo").is_dir():
        check_cluster_training(executable)
    if with_python:
        run_command(prefix / "bin" / "python", "-c", PYTHON_SMOKE_TEST, empty_environment=True)


def find_conda_client() -> str:
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])))


def check_wheel_install(prefix: Path) -> None:
    run_command(ROOT / "dev", "wheel")
    run_command("/usr/bin/python3", "-m", "venv", "--without-pip", prefix)
    wheel = max((ROOT / "dist").glob("*.whl"), key=lambda path: path.stat().st_mtime)
    run_command(
        sys.executable, "-m", "pip", "--python", prefix / "bin" / "python", "install", "-q", wheel
    )
    check_installation(prefix)


def check_pip_install(prefix: Path) -> None:
    """Installs the latest commit with pip; uncommitted changes are not included."""
    create_command = [
        find_conda_client(),
        "env",
        "create",
        "--yes",
        "--quiet",
        "--prefix",
        str(prefix),
    ]
    run_command(*create_command, "--file", ROOT / "environment.yml")
    run_command(
        find_conda_client(), "run", "--prefix", prefix, "pip", "install", f"git+file://{ROOT}"
    )
    check_installation(prefix)


def check_conda_install(prefix: Path) -> None:
    run_command(ROOT / "dev", "conda")
    channels = ["--channel", str(ROOT / "dist" / "conda"), "--channel", "conda-forge"]
    create_command = [find_conda_client(), "create", "--yes", "--quiet", "--prefix", str(prefix)]
    run_command(*create_command, "--override-channels", *channels, "adagrow", "pyarrow")
    check_installation(prefix)


def check_cmake_install(prefix: Path) -> None:
    run_command(ROOT / "dev", "build")
    run_command("cmake", "--install", ROOT / "build", "--prefix", prefix)
    check_installation(prefix, with_python=False)
    Path("CMakeLists.txt").write_text(CMAKE_PROJECT)
    shutil.copy(ROOT / "examples" / "train.cc", ".")
    run_command("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run_command("cmake", "--build", "build")
    run_command("build/train", "from-cpp", empty_environment=True)


INSTALL_METHODS: dict[str, Callable[[Path], None]] = {
    "wheel": check_wheel_install,
    "pip": check_pip_install,
    "conda": check_conda_install,
    "cmake": check_cmake_install,
}


def main(methods: list[str]) -> None:
    if not set(methods) <= set(INSTALL_METHODS):
        sys.exit(__doc__)
    wine = load_wine(as_frame=True).frame
    for method in methods or INSTALL_METHODS:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            wine.to_csv("wine.csv", index=False)
            wine.to_parquet("wine.parquet")
            INSTALL_METHODS[method](Path(directory, "prefix"))
        print(f"{method}: passed", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
