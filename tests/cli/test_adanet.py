"""Classic AdaNet: search spaces, ensemblers, strategies and candidate selection."""

import re

import adanet_helpers
import numpy as np
import pandas as pd
import pytest
from adanet_helpers import (
    CANDIDATE_POOL,
    DNN_CONFIG,
    LEARNED_WEIGHTS_CONFIG,
    TEST_FRAME,
    TRAIN_FRAME,
    TRAINED_ENSEMBLERS,
    get_best_candidate,
    get_best_indices,
    get_names,
    get_step_counts,
)
from conftest import run_adagrow, write_csv

runner = adanet_helpers.runner


def test_simple_dnn_increases_depth_from_last_member_and_records_each_architecture(runner):
    report = runner.train(
        adanet=LEARNED_WEIGHTS_CONFIG, network={"learning_rate": 0.02}, max_iterations=3
    )
    assert get_names(report["iterations"][0]["subnetworks"]) == ["t0_linear", "t0_1_layer_dnn"]
    assert len(report["members"]) > 1
    assert runner.get_metric("r2") > 0.95
    depth = 0
    for t, iteration in enumerate(report["iterations"]):
        complexities = [subnetwork["complexity"] for subnetwork in iteration["subnetworks"]]
        assert complexities == pytest.approx(np.sqrt([depth, depth + 1]))
        losses = [candidate["adanet_loss"] for candidate in iteration["candidates"]]
        assert iteration["best_candidate_index"] == np.argmin(losses)
        architecture = runner.read_json(f"architecture-{t}.json")
        members = architecture.pop("subnetworks")
        assert architecture == {
            "ensemble_candidate_name": members[-1]["builder_name"] + "_grow",
            "ensembler_name": "complexity_regularized",
            "global_step": 100 * (t + 1),
            "iteration_number": t,
            "replay_indices": get_best_indices(report)[: t + 1],
        }
        member_names = [
            f"t{member['iteration_number']}_{member['builder_name']}" for member in members
        ]
        assert member_names == get_names(get_best_candidate(iteration)["members"])
        depth = int(members[-1]["builder_name"][0])


def test_selection_uses_debiased_moving_average_of_step_losses(runner):
    adanet = LEARNED_WEIGHTS_CONFIG | {
        "adanet_loss_decay": 0.8,
        "adanet_lambda": 0.01,
        "adanet_beta": 0.002,
    }
    report = runner.train(adanet=adanet, run={"save_summary_steps": 1}, max_iterations=1)
    candidate = report["iterations"][0]["candidates"][1]
    summary_directory, scope = "ensemble/" + candidate["name"], "/adanet/adanet_weighted_ensemble"
    penalties = runner.read_scalars(summary_directory, "complexity_regularization" + scope)
    average = (
        pd.Series(runner.read_scalars(summary_directory, "loss") + penalties).ewm(alpha=0.2).mean()
    )
    assert len(average) == 100
    assert runner.read_scalars(summary_directory, "adanet_loss" + scope) == pytest.approx(
        average, rel=1e-5
    )
    assert candidate["adanet_loss"] == pytest.approx(average.iloc[-1], rel=1e-5)
    assert candidate["penalty"] == pytest.approx(0.012 * candidate["members"][0]["weight"])


def test_paper_search_space_connects_to_frozen_layers_and_fits_residual(runner):
    adanet = {"search_space": "paper", "max_iteration_steps": 150, "layer_size": 6}
    report = runner.train(adanet=adanet, network={"learning_rate": 0.02}, max_iterations=60)
    assert report["stop_reason"].startswith("patience.search")
    assert get_best_indices(report)[-1] == 0
    assert 0 not in get_best_indices(report)[1:-1]
    first, *later_members = report["members"]
    # A single network of this size is no more accurate than the first member.
    assert later_members[-1]["loss"] < 0.5 * first["loss"]
    assert runner.get_metric("r2") > 0.97
    networks = {n["name"]: n for n in runner.read_json("adagrow.json")["model"]["networks"]}
    layers = {layer["name"]: layer for layer in networks[later_members[-1]["name"]]["layers"]}
    assert layers["joined_0"]["width"] == 6 * len(report["members"])


@pytest.mark.parametrize("embedding", ["periodic", "piecewise-linear"])
def test_numeric_embedding_lets_linear_model_fit_nonlinear_function(runner, embedding):
    config = {"adanet": {"max_iteration_steps": 200}, "max_iterations": 1}
    runner.train("plain", candidate=[{"learning_rate": 0.02}], **config)
    runner.train(candidate=[{"learning_rate": 0.02, "embedding": embedding}], **config)
    assert runner.get_metric("r2") > runner.get_metric("r2", "plain") + 0.1


def test_deviation_complexity_is_standard_deviation_of_last_layer(runner):
    report = runner.train(adanet=DNN_CONFIG | {"complexity": "deviation"}, max_iterations=1)
    # The linear model's last layer is its uniform inputs, scaled by their interquartile range.
    assert report["iterations"][0]["subnetworks"][0]["complexity"] == pytest.approx(0.56, abs=0.03)


@pytest.mark.parametrize("weight_type", ["scalar", "vector", "matrix"])
def test_each_mixture_weight_type_trains(runner, weight_type):
    adanet = LEARNED_WEIGHTS_CONFIG | {
        "mixture_weight_type": weight_type,
        "use_bias": True,
        "layer_size": 10,
    }
    adanet |= {"force_grow": True, "warm_start_mixture_weights": True, "initial_num_layers": 1}
    report = runner.train(
        label="k", adanet=adanet, network={"learning_rate": 0.03}, max_iterations=2
    )
    entry_count = {"scalar": 0, "vector": 3, "matrix": 30}[weight_type]
    assert [len(member["entries"]) for member in report["members"]] == [entry_count, entry_count]
    assert runner.get_metric("accuracy") > 0.85


def test_candidates_are_ordered_by_ensembler_then_strategy(runner):
    report = runner.train(
        adanet={"max_iteration_steps": 50, "ensemble_strategies": ["solo", "grow", "all"]},
        candidate=CANDIDATE_POOL,
        ensembler=[{"kind": "mean"}, TRAINED_ENSEMBLERS[0] | {"name": "fit"}],
        max_iterations=2,
    )
    first, second = report["iterations"]
    proposals = ["wide_solo", "line_solo", "wide_grow", "line_grow", "all"]
    expected = [f"t1_{p}_{e}" for e in ("mean", "fit") for p in proposals]
    assert get_names(second["candidates"]) == [get_best_candidate(first)["name"], *expected]
    members = second["candidates"][5]["members"]
    assert get_names(members) == [
        *get_names(get_best_candidate(first)["members"]),
        "t1_wide",
        "t1_line",
    ]
    assert [member["weight"] for member in members] == pytest.approx(
        [1 / len(members)] * len(members)
    )


def test_mean_ensembler_averages_members_and_warm_starts_weighted_ensembler(runner):
    for name, seed in (("one", 1), ("two", 2)):
        runner.train(name, adanet=DNN_CONFIG, seed=seed, max_iterations=1)
    pool = [{"name": name, "model_dir": runner.directory / name} for name in ("one", "two")]
    config = {
        "candidate": pool,
        "ensembler": [{"kind": "mean"}, {"warm_start_mixture_weights": True}],
        "adanet": {"max_iteration_steps": 2, "best_ensemble_indices": [0, 2, 3]},
    }
    first, second = (runner.predict(name).prediction.to_numpy() for name in ("one", "two"))
    runner.train(**config, max_iterations=2)
    assert runner.predict().prediction.to_numpy() == pytest.approx((first + second) / 2, abs=1e-2)
    runner.train(**config, max_iterations=3)
    assert runner.predict().prediction.to_numpy() == pytest.approx(
        (2 * first + second) / 3, abs=1e-2
    )


def test_prune_strategy_drops_member_with_smallest_weight(runner):
    adanet = {"max_iteration_steps": 50, "ensemble_strategies": ["all", "prune"]}
    adanet["best_ensemble_indices"] = [0, 2]
    report = runner.train(
        adanet=adanet, candidate=CANDIDATE_POOL, ensembler=TRAINED_ENSEMBLERS, max_iterations=2
    )
    largest_weight_member = max(
        get_best_candidate(report["iterations"][0])["members"], key=lambda m: abs(m["weight"])
    )
    assert get_names(report["members"]) == [largest_weight_member["name"], "t1_wide"]


def test_inspect_explains_keeping_previous_ensemble_and_force_grow_overrides_it(runner):
    config = {
        "candidate": CANDIDATE_POOL[:1],
        "max_iterations": 2,
        "network": {"learning_rate": 0.02},
    }
    adanet = {"max_iteration_steps": 60, "mixture_weight_initializer": 0.5, "adanet_beta": 5}
    report = runner.train(adanet=adanet, **config)
    assert get_names(report["members"]) == ["t0_wide"]
    text = run_adagrow("inspect", runner.directory / "model").stdout
    for output in (text, runner.stderr):
        assert (
            "its loss is lower, but its penalty of 5 versus 2.5 outweighs the improvement" in output
        )
    for iteration in report["iterations"]:
        for candidate in iteration["candidates"]:
            loss_and_penalty = f"loss {candidate['loss']:.6g}, penalty {candidate['penalty']:.3g}"
            assert re.search(f"candidate . {candidate['name']}.*{loss_and_penalty}", text)
    assert "0.500 t0_wide + 0.500 t1_wide" in text

    forced_report = runner.train("forced", adanet=adanet | {"force_grow": True}, **config)
    assert get_names(forced_report["members"]) == ["t0_wide", "t1_wide"]
    assert "grew, because force_grow" in forced_report["iterations"][1]["explanation"]
    assert runner.get_metric("r2", "forced") > runner.get_metric("r2")


def test_inspect_reports_penalty_excluding_lower_loss_subnetwork(runner):
    adanet = LEARNED_WEIGHTS_CONFIG | {"adanet_lambda": 5, "max_iteration_steps": 300}
    network = {"learning_rate": 0.01, "batch_size": 640, "schedule": "linear"}
    report = runner.train(adanet=adanet, network=network, max_iterations=6)
    reasons = " ".join(iteration["explanation"] for iteration in report["iterations"])
    assert "1_layer_dnn has a lower loss, but the penalty shrinks its weight to near 0" in reasons


def test_replay_reproduces_architecture_on_other_data_then_resumes_selection(runner):
    adanet = DNN_CONFIG | {"force_grow": True, "best_ensemble_indices": [0, 0, 2]}
    report = runner.train(adanet=adanet, max_iterations=4)
    assert get_names(report["members"])[:2] == ["t0_linear", "t2_1_layer_dnn"]
    indices = runner.read_json("architecture-3.json")["replay_indices"]
    assert indices[:3] == [0, 0, 2]
    assert indices[3] > 0
    replay_config = DNN_CONFIG | {"best_ensemble_indices": indices}
    replayed = runner.train("replayed", frame=TEST_FRAME, adanet=replay_config, max_iterations=4)
    assert get_names(replayed["members"]) == get_names(report["members"])


def test_evaluator_selects_by_its_metric_on_its_files(runner):
    evaluator = {"files": [runner.test_file], "metric_name": "accuracy"}
    for objective, select_best in (("maximize", np.argmax), ("minimize", np.argmin)):
        config = {"adanet": DNN_CONFIG, "evaluator": evaluator | {"objective": objective}}
        report = runner.train(objective, label="k", max_iterations=2, **config)
        for iteration in report["iterations"]:
            scores = [candidate["score"] for candidate in iteration["candidates"]]
            assert iteration["best_candidate_index"] == select_best(scores)
        assert get_best_candidate(iteration)["score"] == pytest.approx(
            runner.get_metric("accuracy", objective)
        )


def test_reports_are_written_once_per_iteration(runner):
    config = {"adanet": DNN_CONFIG, "report_materializer": {"files": [runner.test_file]}}
    runner.train(**config, max_iterations=1)
    first_loss = runner.get_metric("average_loss")
    report = runner.train(**config, max_iterations=2)
    first, second = runner.read_json("report/iteration_reports.json")
    assert [first["iteration_number"], second["iteration_number"]] == [0, 1]
    linear_report, dnn_report = first["subnetwork_reports"]
    assert [(r["name"], r["included_in_final_ensemble"]) for r in (linear_report, dnn_report)] == [
        ("linear", False),
        ("1_layer_dnn", True),
    ]
    assert dnn_report["hparams"]["width"] == 32
    assert "adanet_loss" in dnn_report["metrics"]
    previous, *new_reports = second["subnetwork_reports"]
    assert previous["name"] == "previous_ensemble"
    for entry in (dnn_report, previous):
        assert entry["metrics"]["average_loss"] == pytest.approx(first_loss, rel=1e-5)
    included = [
        f"t1_{entry['name']}" for entry in new_reports if entry["included_in_final_ensemble"]
    ]
    assert included == get_names(report["members"])[1:]


def test_candidate_with_private_input_trains_only_on_that_input(runner):
    mirrored_file = write_csv(
        TRAIN_FRAME.assign(y=2100 - TRAIN_FRAME.y), runner.directory / "mirrored.csv"
    )
    pool = [{"train_input": [mirrored_file], "epochs": 12}, {"name": "shared"}]
    adanet = {"max_iteration_steps": 100, "best_ensemble_indices": [0]}
    config = {"network": {"learning_rate": 0.05}, "max_iterations": 1}
    (iteration,) = runner.train(adanet=adanet, candidate=pool, **config)["iterations"]
    assert get_step_counts(iteration) == [60, 100]
    assert iteration["subnetworks"][0]["end_reason"] == "the private input ended"
    inputs = ["a", "b", "c"]
    coefficients = np.linalg.lstsq(TRAIN_FRAME[inputs].assign(one=1), 2100 - TRAIN_FRAME.y)[0]
    assert (
        np.abs(runner.predict().prediction - TEST_FRAME[inputs].assign(one=1) @ coefficients).mean()
        < 4
    )


@pytest.mark.parametrize(("combiner", "step"), [("mean", 3), ("min", 2), ("max", 5), ("sum", 7)])
def test_bagged_candidates_stop_at_end_of_sample_and_combiner_sets_global_step(
    runner, combiner, step
):
    pool = [{"sample": 0.4, "epochs": 1}, {"sample": 1, "epochs": 1}]
    adanet = {"global_step_combiner": combiner, "ensemble_strategies": ["all"], "force_grow": True}
    report = runner.train(adanet=adanet, candidate=pool, max_iterations=2)
    assert [get_step_counts(iteration) for iteration in report["iterations"]] == [[2, 5], [2, 5]]
    assert report["global_step"] == 2 * step
    assert get_names(report["members"]) == ["t0_linear0", "t0_linear1", "t1_linear0", "t1_linear1"]


@pytest.mark.parametrize("label", ["y", "k"])
def test_pretrained_candidate_is_frozen_and_copied_into_model(runner, label):
    # The pretrained model's rows have a different label mean and different scales.
    runner.train(
        "old",
        frame=TRAIN_FRAME[TRAIN_FRAME.a > 0],
        label=label,
        adanet=DNN_CONFIG,
        max_iterations=2,
    )
    expected = runner.predict("old")
    pool = [{"model_dir": runner.directory / "old"}, {"hidden_units": [4]}]
    adanet = {"max_iteration_steps": 20, "best_ensemble_indices": [0]}
    report = runner.train(label=label, adanet=adanet, candidate=pool, max_iterations=1)
    assert get_names(report["members"]) == ["t0_model0"]
    other_label = "k" if label == "y" else "y"
    message = runner.train_expecting_input_error(label=other_label, candidate=pool)
    assert "cannot be a candidate of this run" in message
    assert "expected the same task, classes, quantiles and label names" in message
    (runner.directory / "old").rename(runner.directory / "moved")
    pd.testing.assert_frame_equal(runner.predict(), expected, atol=1e-4)


def test_replicate_ensemble_in_training_enables_dropout_in_frozen_members(runner):
    def get_second_iteration_loss(name, dropout, replicate):
        adanet = {"max_iteration_steps": 200, "replicate_ensemble_in_training": replicate}
        pool = [{"hidden_units": [32], "dropout": dropout, "learning_rate": 0.02}]
        report = runner.train(name, adanet=adanet, candidate=pool, max_iterations=2)
        return report["iterations"][1]["candidates"][1]["loss"]

    assert get_second_iteration_loss("on", 0.5, True) > 1.1 * get_second_iteration_loss(
        "off", 0.5, False
    )
    assert get_second_iteration_loss("a", 0, True) == pytest.approx(
        get_second_iteration_loss("b", 0, False), rel=1e-4
    )


def test_mixture_weights_are_per_head(runner):
    adanet = LEARNED_WEIGHTS_CONFIG | {"force_grow": True, "adanet_beta": 0.001}
    heads = [{"label": "y", "head_weight": 3}, {"label": "k"}]
    report = runner.train(
        head=heads, adanet=adanet, network={"learning_rate": 0.02}, max_iterations=2
    )
    weights = np.array([member["entries"] for member in report["members"]])
    assert weights.shape == (2, 2)
    assert np.abs(weights[:, 0] - weights[:, 1]).min() > 0.01
    penalty = get_best_candidate(report["iterations"][1])["penalty"]
    assert penalty == pytest.approx(0.001 * np.abs(weights).sum())
    assert runner.get_metric("r2/y") > 0.9
    assert runner.get_metric("accuracy/k") > 0.85
