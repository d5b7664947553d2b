"""Classic AdaNet: invalid configurations, the manual and the C++ examples."""

import re

import adanet_helpers
import pytest
from adanet_helpers import (
    DNN_CONFIG,
    TRAIN_FRAME,
    TRAINED_ENSEMBLERS,
    get_names,
)
from conftest import (
    BIN,
    ROOT,
    run_adagrow,
    run_inspect,
    run_process,
    write_csv,
)

runner = adanet_helpers.runner


def make_dnn_config(**overrides):
    return {"adanet": DNN_CONFIG | overrides}


INVALID_CONFIGS = [
    (
        make_dnn_config(max_iteration_steps=0),
        "max_iteration_steps: '0' is not an integer of 1 or more",
    ),
    (make_dnn_config() | {"max_iterations": 0}, "max_iterations: '0' is not"),
    (
        make_dnn_config(use_bias=True) | {"ensembler": [{"name": "e"}]},
        "--use-bias applies only to the default ensembler",
    ),
    (make_dnn_config() | {"steps": 5, "max_steps": 5}, "--steps conflicts with --max-steps"),
    (make_dnn_config() | {"steps": 0}, "steps: '0' is not"),
    (make_dnn_config() | {"max_steps": -1}, "max_steps: '-1' is not"),
    ({"adanet": {"search_space": "auto_ensemble"}}, "requires a candidate pool"),
    ({"candidate": [{"name": "x"}, {"name": "x"}]}, "duplicate builder name 'x'"),
    (
        {"candidate": [{"name": "previous_ensemble"}]},
        "'previous_ensemble' is reserved for the previous ensemble",
    ),
    ({"candidate": [{"name": "../up"}]}, "without slashes"),
    ({"candidate": [{"name": "x"}, {}]}, "[[candidate]] is empty"),
    ({"candidate": ["linear"]}, "candidate"),
    ({"candidate": [{"model_dir": "nowhere"}]}, "nowhere"),
    (
        make_dnn_config(ensemble_strategies=["grow", "grow"]),
        "duplicate candidate name 't0_linear_grow_complexity_regularized'",
    ),
    (
        make_dnn_config() | {"ensembler": [{"kind": "mean"}, {"kind": "mean"}]},
        "duplicate candidate name 't0_linear_grow_mean'",
    ),
    (make_dnn_config() | {"ensembler": [{"kind": "exact"}]}, "needs out-of-fold logits"),
    (make_dnn_config() | {"ensembler": TRAINED_ENSEMBLERS}, "would be ignored"),
    (
        make_dnn_config(ensemble_strategies=["all"])
        | {"ensembler": [{"kind": "mean", "add_mean_last_layer_predictions": True}]},
        "the inputs of a mean must have equal widths; got 3 and 32",
    ),
    (make_dnn_config(mixture_weight_type="matrix"), "the matrix mixture weights have no optimizer"),
    (make_dnn_config(mixture_weight_type="vektor"), "not one of scalar, vector, matrix"),
    (make_dnn_config() | {"evaluator": {"objective": "maximise"}}, "not one of minimize, maximize"),
    (
        make_dnn_config() | {"evaluator": {"metric_name": "averge_loss"}},
        "did you mean 'average_loss'",
    ),
    (
        make_dnn_config() | {"evaluator": {"metric_name": "r2"}},
        "'r2' requires --evaluator-objective",
    ),
    (make_dnn_config() | {"evaluator": {"input": "validation"}}, "set --valid or --holdout"),
    (make_dnn_config() | {"frame": TRAIN_FRAME[["y", "k"]]}, "has no feature column"),
    (make_dnn_config(layer_size=0), "layer_size: '0' is not"),
    (make_dnn_config(initial_num_layers=-1), "initial_num_layers: '-1' is not"),
    (make_dnn_config(adanet_lambda=-1), "adanet_lambda: '-1' is not"),
    (make_dnn_config(adanet_beta=-0.5), "adanet_beta: '-0.5' is not"),
    (make_dnn_config(adanet_loss_decay=1), "adanet_loss_decay: '1' is not"),
    (
        make_dnn_config(best_ensemble_indices=[2]),
        "has 2 for iteration 0; expected a candidate index from 0 to 1",
    ),
    (
        make_dnn_config(best_ensemble_indices=[1, 3]),
        "has 3 for iteration 1; expected a candidate index from 0 to 2",
    ),
    (make_dnn_config(force_grwo=True), "did you mean 'adanet.force_grow'"),
    ({"force_grow": True}, "did you mean 'adanet.force_grow'"),
    (
        make_dnn_config(debug=True) | {"frame": TRAIN_FRAME.assign(b=TRAIN_FRAME.b.shift())},
        "row 1, column 'b'",
    ),
    (
        make_dnn_config(debug=True) | {"frame": TRAIN_FRAME.assign(y=TRAIN_FRAME.y.shift())},
        "a nonzero weight in every row, but one is missing in 1 row",
    ),
]


@pytest.mark.parametrize(("config", "message"), INVALID_CONFIGS)
def test_invalid_config_is_rejected_before_training(runner, config, message):
    assert message in runner.train_expecting_input_error(**config)


def test_manual_documents_every_key_and_its_examples_train(runner):
    reference = (ROOT / "docs" / "reference" / "options.md").read_text()
    schema = (ROOT / "src" / "options" / "adanet_options.cc").read_text()
    keys = re.findall(r'\{"\w+\.(\w+)",\s*ADAGROW_FIELD\(', schema)
    assert len(keys) == schema.count("ADAGROW_FIELD(") > 0, "the pattern must match every option"
    assert [key for key in keys if f"`{key}`" not in reference] == []
    data = write_csv(TRAIN_FRAME.drop(columns="k"), runner.directory / "data.csv")
    runner.train("adanet-model", adanet=DNN_CONFIG, max_iterations=1)  # The guide's pool loads it.
    guide = (ROOT / "docs" / "guides" / "adanet.md").read_text()
    examples = re.findall(r"```toml\n(.*?)```", guide, re.DOTALL)
    assert examples
    for example in examples:
        (runner.directory / "c.toml").write_text(example)
        options = ("--label", "y", "--config", "c.toml", "--max-steps", 3, "--overwrite")
        run_adagrow("train", data, "--model-dir", "model", *options, cwd=runner.directory)
        assert run_inspect(runner.directory / "model")["members"]


@pytest.mark.parametrize("example", ["custom_builder", "custom_generator", "multi_head"])
def test_cpp_examples_train_accurate_ensembles(tmp_path, example):
    lines = run_process(BIN / f"example_{example}", tmp_path).stdout.splitlines()
    members = [line for line in lines if " " not in line]
    assert len(members) >= 3
    assert get_names(run_inspect(tmp_path)["members"]) == members
    assert min(float(line.split()[1]) for line in lines[len(members) :]) > 0.9
