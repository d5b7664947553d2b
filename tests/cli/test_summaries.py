"""The TensorBoard summaries of classic and automatic runs."""

import json

import pytest
from conftest import run_adagrow, run_inspect, run_train
from tensorboard.backend.event_processing import event_accumulator
from training_helpers import (
    CLASSIC_OPTIONS,
    for_each_search,
    read_summary,
    read_summary_steps,
)

SUMMARY_SCOPE = "adanet/adanet_weighted_ensemble"


@for_each_search
def test_tensorboard_finds_each_directory_and_tag(search, data, tmp_path):
    options = (*search, "--max-iterations", 2)
    if search is CLASSIC_OPTIONS:
        options += ("--save-summary-steps", 19, "--log-step-count-steps", 19)
    model = run_train(data, "churn", tmp_path / "m", *options)
    report = run_inspect(model)
    end_steps = [iteration["global_step"] for iteration in report["iterations"]]
    assert read_summary_steps(model) == (
        [1, 20, 39] if search is CLASSIC_OPTIONS else [*range(1, end_steps[1] + 1)]
    )
    assert read_summary(model, "iteration/adanet/iteration")[-1][1] == 1
    assert all(rate > 0 for _, rate in read_summary(model, "global_step/sec"))

    assert read_summary_steps(model / "eval") == end_steps
    for name in ("average_loss", "auc", "accuracy"):
        assert read_summary(model / "eval", name)[-1][1] == pytest.approx(report["metrics"][name])
    names = "".join(f" {member['name'][3:]} |" for member in report["members"])
    assert (
        read_summary(model / "eval", "architecture/adanet/ensembles")[-1][1].decode() == "|" + names
    )
    assert (
        read_summary(model / "eval", "checkpoint_path")[0][1]
        .decode()
        .endswith(f".ckpt-{end_steps[0]}")
    )
    best_indices = [iteration["best_candidate_index"] for iteration in report["iterations"]]
    progress = {
        "global_step": end_steps[1],
        "iteration": 1,
        "best_ensemble_index_1": best_indices[1],
    }
    assert (
        json.loads(run_adagrow("evaluate", model, data, "--json").stdout).items()
        >= progress.items()
    )
    architecture = json.loads((model / "architecture-1.json").read_text())
    assert (architecture["replay_indices"], architecture["global_step"]) == (
        best_indices,
        end_steps[1],
    )

    first = report["iterations"][0]
    assert first["subnetworks"]
    assert first["candidates"][first["has_previous"] :]
    for subnetwork in first["subnetworks"]:
        directory = model / "subnetwork" / subnetwork["name"]
        step = read_summary(directory, "iteration_step/adanet/iteration_step")[-1]
        assert step == (end_steps[0], subnetwork["steps"])
        assert (
            read_summary_steps(directory)[-1]
            == read_summary_steps(directory / "eval", "auc")[0]
            == end_steps[0]
        )
    for candidate in first["candidates"][first["has_previous"] :]:
        directory = model / "ensemble" / candidate["name"]
        loss = read_summary(directory, f"adanet_loss/{SUMMARY_SCOPE}")[-1]
        assert loss == (end_steps[0], pytest.approx(candidate["adanet_loss"]))
        assert read_summary_steps(
            directory, f"complexity_regularization/{SUMMARY_SCOPE}"
        ) == read_summary_steps(directory)
        assert read_summary_steps(directory / "eval", "auc")[0] == end_steps[0]
        weights = [member["weight"] for member in candidate["members"]]
        for j, weight in enumerate(weights):
            norm = read_summary(directory, f"mixture_weight_norms/{SUMMARY_SCOPE}/subnetwork_{j}")[
                -1
            ][1]
            fraction = read_summary(
                directory, f"mixture_weight_fractions/{SUMMARY_SCOPE}/subnetwork_{j}"
            )[-1][1]
            assert (norm, fraction) == pytest.approx((weight, weight / sum(weights)))
        events = event_accumulator.EventAccumulator(str(directory)).Reload()
        histogram = events.Histograms(f"mixture_weights/{SUMMARY_SCOPE}")[-1].histogram_value
        assert (histogram.num, histogram.sum) == pytest.approx((len(weights), sum(weights)))
