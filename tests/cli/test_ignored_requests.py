"""A request that changes nothing says so."""

import re

import pytest
from conftest import get_saved_step, run_adagrow
from training_helpers import SIMPLE_DNN_OPTIONS, build_train_arguments

BOOSTING_OPTIONS = ("--preset", "fast", "--folds", 2, "--learners", "boosting")
ONE_STEP_OPTIONS = (*SIMPLE_DNN_OPTIONS, "--max-steps", 1)


def test_larger_budget_extends_a_limited_run_and_warns_on_a_finished_one(data, tmp_path):
    arguments = build_train_arguments(data, tmp_path / "m", *BOOSTING_OPTIONS)
    assert "Warning" not in run_adagrow(*arguments, "--max-steps", 1).stderr
    assert re.search(
        r"nothing was trained.* at step 1 \([^;]*$",
        run_adagrow(*arguments, "--max-steps", 1).stderr,
    )
    assert "Warning" not in run_adagrow(*arguments).stderr
    final_step = get_saved_step(tmp_path / "m")
    result = run_adagrow(*arguments, "--time-limit", 300, "--max-iterations", 20)
    assert re.search(r"nothing was trained.*converged.*does not extend.*--overwrite", result.stderr)
    assert get_saved_step(tmp_path / "m") == final_step


@pytest.mark.parametrize(
    ("options", "ignored_options"),
    [
        ((*BOOSTING_OPTIONS, "--max-steps", 1), {"--depth": 2, "--patience-candidate": 3}),
        (("--depth", 0, "--max-steps", 1), {"--width": 8, "--dropout": 0.1}),
        (ONE_STEP_OPTIONS, {"--replication": "async", "--start-delay-secs": 1}),
        (ONE_STEP_OPTIONS, {"--patience-min-gain": 0.1, "--patience-check-every-steps": 2}),
        (ONE_STEP_OPTIONS, {"--eval-steps": 2, "--use-bias": "true"}),
        ((*ONE_STEP_OPTIONS, "--holdout", 0.2, "--eval-steps", 2, "--dropout", 0.1), {}),
    ],
)
def test_options_without_effect_are_named(data, tmp_path, options, ignored_options):
    flags = [f"{flag}={value}" for flag, value in ignored_options.items()]
    result = run_adagrow(*build_train_arguments(data, tmp_path / "m", *options, *flags))
    assert set(re.findall(r"Warning: (\S+) has no effect", result.stderr)) == set(ignored_options)
