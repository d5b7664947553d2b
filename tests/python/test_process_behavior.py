"""The package in its host process: imports, type stubs, signals and operating system errors."""

import ast
import logging
import os
import signal
import threading
from pathlib import Path

import pytest
from conftest import COMMAND_TIMEOUT_SECONDS
from nanobind.stubgen import StubGen
from python_helpers import QUICK_OPTIONS, make_features_and_label, run_python

import adagrow


def test_import_loads_no_large_dependencies():
    code = "import sys, adagrow; print('numpy' in sys.modules); adagrow.load; print(*sys.modules)"
    numpy_is_imported, *modules = run_python("-c", code).split()
    assert numpy_is_imported == "False"
    assert not {"sklearn", "pandas", "pyarrow"} & set(modules)


def test_package_stub_matches_exported_names():
    stub = ast.parse(Path(adagrow.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    names = {alias.name for node in imports if node.module != "adagrow" for alias in node.names}
    assert names == set(adagrow.__all__)
    assert all(getattr(adagrow, name).__doc__ for name in names)


def test_extension_stub_is_up_to_date():
    """To update: ./dev exec python -m nanobind.stubgen -m adagrow._core -P -O python/adagrow"""

    def get_declared_names(stub):
        node_types = ast.ClassDef | ast.FunctionDef
        return {node.name for node in ast.walk(ast.parse(stub)) if isinstance(node, node_types)}

    generator = StubGen(adagrow._core)
    generator.put(adagrow._core)
    stored = Path(adagrow.__file__).with_name("_core.pyi").read_text()
    assert get_declared_names(stored) == get_declared_names(generator.get())


@pytest.mark.parametrize(
    "order", ["adagrow._core, pyarrow, onnx, lightgbm", "lightgbm, onnx, pyarrow, adagrow._core"]
)
def test_training_works_in_either_import_order_with_other_native_libraries(order):
    code = f"""
import {order}, numpy as np
x = np.arange(200.0)[:, None]
lightgbm.train({{"verbose": -1}}, lightgbm.Dataset(x, x[:, 0]), 2)
model = adagrow.Regressor(**{QUICK_OPTIONS}).fit(pyarrow.table({{"x": x[:, 0]}}), x[:, 0])
print(model.score(x, x[:, 0]), onnx.ModelProto(ir_version=8).ByteSize())
"""
    assert float(run_python("-c", code).split()[0]) > 0.9


@pytest.fixture
def _default_sigint_handler():
    """Restore the default handler, because a shell makes background jobs ignore SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("_default_sigint_handler")
def test_sigint_keeps_best_model(caplog):
    """The signal comes from another thread, which can run only if training releases the GIL."""
    iteration_logged = threading.Event()
    caplog.set_level(logging.INFO, "adagrow")
    caplog.handler.addFilter(
        lambda record: record.getMessage().startswith("Iteration") and iteration_logged.set()
    )
    sender = threading.Thread(
        target=lambda: (
            iteration_logged.wait(COMMAND_TIMEOUT_SECONDS) and os.kill(os.getpid(), signal.SIGINT)
        )
    )
    x, y = make_features_and_label("churn", 1000)
    model = adagrow.Classifier(search_space="simple_dnn", max_iterations=10_000, time_limit=90)
    sender.start()
    with pytest.raises(KeyboardInterrupt) as exception_info:
        model.fit(x, y)
    sender.join(COMMAND_TIMEOUT_SECONDS)
    assert not sender.is_alive()
    assert exception_info.value.model is model
    assert model.model_.report["stop_reason"].startswith("signal")
    assert model.score(x, y) > 0.65
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_full_disk_raises_os_error():
    code = f"""
import adagrow, errno, resource, numpy as np
x, model = np.arange(200.0)[:, None], adagrow.Regressor(**{QUICK_OPTIONS})
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
try:
    model.fit(x, x[:, 0])
except OSError as error:
    print(errno.errorcode[error.errno])
"""
    assert run_python("-B", "-c", code) == "EFBIG\n"


CONCURRENT_LIGHTGBM_SCRIPT = """
import ctypes, itertools, sys, threading
import lightgbm, numpy as np

library = ctypes.CDLL(lightgbm.basic._LIB._name, getattr(ctypes, sys.argv[1]))
import adagrow

rng = np.random.default_rng(0)
# LightGBM stores a column that is mostly 0 with one buffer for each thread.
features = rng.normal(size=(300, 150)) * (rng.random((300, 150)) < 0.1)
labels = features[:, :20].sum(1) > 0
booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(features, labels), 2)
booster.predict(features[:1], num_threads=3)
options = {"preset": "fast", "learners": ["boosting"], "folds": 8, "max_iterations": 1}
model = adagrow.Classifier(n_jobs=1, **options)
expected = model.fit(features, labels).predict_proba(features)
assert library.OMP_NUM_THREADS() == 3
is_done = threading.Event()

def predict_until_done():
    for thread_count in itertools.cycle([1, 8]):
        if is_done.wait(0.0002):
            return
        booster.predict(features[:1], num_threads=thread_count)

thread = threading.Thread(target=predict_until_done)
thread.start()
try:
    for _ in range(3):
        np.testing.assert_array_equal(model.fit(features, labels).predict_proba(features), expected)
finally:
    is_done.set()
    thread.join()
print("identical")
"""


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_fit_and_the_hosts_lightgbm_do_not_share_a_thread_count(scope):
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
    assert run_python("-c", CONCURRENT_LIGHTGBM_SCRIPT, scope, env=environment) == "identical\n"
