"""The conformance runner, on results recorded from TensorFlow Estimator and AdaNet."""

from conftest import BIN, ROOT, run_process

GOLDEN_DIRECTORY = ROOT / "tests" / "golden"


def run_conformance(directory):
    result = run_process(BIN / "conformance", directory, expected_status=None)
    return result.returncode, result.stdout.splitlines()[-1]


def test_golden_results_are_reproduced():
    assert run_conformance(GOLDEN_DIRECTORY) == (0, "432 passed, 0 failed")


def test_modified_runtime_golden_value_fails(tmp_path):
    text = (GOLDEN_DIRECTORY / "runtime.json").read_text()
    (tmp_path / "runtime.json").write_text(text.replace("8.1346006", "8.14", 1))
    assert run_conformance(tmp_path) == (1, "272 passed, 1 failed")


def test_modified_adanet_golden_value_fails(tmp_path):
    text = (GOLDEN_DIRECTORY / "adanet.json").read_text()
    (tmp_path / "adanet.json").write_text(text.replace("-0.3222071", "-0.323", 1))
    status, summary = run_conformance(tmp_path)
    assert (status, summary.split(", ")[1]) == (1, "1 failed")
