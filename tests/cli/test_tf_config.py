"""`adagrow cluster`: parsing and validation of TF_CONFIG."""

import json
import re

from conftest import BIN, ROOT, run_adagrow, run_process


def run_cluster_command(tf_config, *arguments):
    command = [BIN / "adagrow", "cluster", *arguments]
    return run_process(*command, env={"TF_CONFIG": tf_config}, expected_status=None)


def test_cluster_prints_task_config():
    jobs = {"chief": ["a:1"], "ps": ["p:1"], "worker": {"2": "w:1"}}
    tf_config = json.dumps({"cluster": jobs, "task": {"type": "worker", "index": "2"}})
    config = json.loads(run_cluster_command(tf_config, "--json").stdout)
    assert (config["cluster_spec"], config["global_id_in_cluster"]) == (jobs, 3)
    assert re.search(r'master +"grpc://w:1"', run_cluster_command(tf_config).stdout)
    assert json.loads(run_adagrow("cluster", "--json").stdout)["is_chief"] is True


def test_cluster_error_lists_jobs():
    result = run_cluster_command(
        '{"cluster": {"workers": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 1}}'
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert "the jobs found are 'workers'" in result.stderr


def test_cluster_error_explains_single_quotes():
    tf_config = {"cluster": {"chief": ["a:1"]}, "task": {"type": "chief", "index": 0}}
    result = run_cluster_command(str(tf_config))
    assert (result.returncode, result.stdout) == (2, "")
    assert "JSON requires double quotes" in result.stderr
    assert "JSON requires double quotes" not in run_cluster_command('{"cluster": ').stderr


def test_cluster_accepts_example_in_every_error():
    cases = json.loads((ROOT / "tests" / "golden" / "runtime.json").read_text())["tf_config"]
    invalid_values = [
        case["env"] for case in cases if "error" in case and "model_dir_arg" not in case
    ]
    assert invalid_values
    examples = set()
    for tf_config in [
        *invalid_values,
        "[1]",
        "1e999",
        "[" * 100_000,
        '{"cluster": 3}',
        '{"model_dir": 3}',
    ]:
        result = run_cluster_command(tf_config)
        assert result.returncode == 2
        examples.add(result.stderr.split("Example of a valid value: ")[1])
    for example in examples:
        assert json.loads(example)["cluster"]
        assert run_cluster_command(example).returncode == 0
