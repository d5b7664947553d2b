"""Classic AdaNet: early stopping, divergence, end of input and resuming."""

import adanet_helpers
import numpy as np
import pandas as pd
import pytest
from adanet_helpers import (
    CANDIDATE_POOL,
    DNN_CONFIG,
    TRAINED_ENSEMBLERS,
    get_best_indices,
    get_names,
    get_step_counts,
)

runner = adanet_helpers.runner


@pytest.mark.parametrize("evaluator", [{}, {"input": "validation"}])
def test_candidate_patience_stops_only_that_candidate(runner, evaluator):
    pool = [{"learning_rate": 1e-6}, {"hidden_units": [16], "learning_rate": 0.003}]
    config = {"adanet": {"max_iteration_steps": 150}, "network": {"batch_size": 512}}
    patience = {"candidate": 40, "min_gain": 0.01}
    report = runner.train(
        candidate=pool,
        patience=patience,
        evaluator=evaluator,
        holdout=0.2,
        max_iterations=1,
        **config,
    )
    (iteration,) = report["iterations"]
    assert get_step_counts(iteration) == [50, 150]  # The first check is at step 10.
    assert iteration["subnetworks"][0]["end_reason"].startswith("patience.candidate")


@pytest.mark.parametrize("evaluator", [{}, {"input": "training"}])
def test_iteration_patience_ends_iteration_but_not_search(runner, evaluator):
    patience = {"iteration": 30, "min_gain": 0.01, "check_every_steps": 5}
    adanet = DNN_CONFIG | {"max_iteration_steps": 100_000}
    report = runner.train(adanet=adanet, patience=patience, evaluator=evaluator, max_iterations=2)
    assert len(report["iterations"]) == 2
    for iteration in report["iterations"]:
        for subnetwork in iteration["subnetworks"]:
            assert subnetwork["end_reason"].startswith("patience.iteration")
            assert 50 < subnetwork["steps"] < 5000


def test_search_patience_ends_search_and_larger_value_resumes_it(runner):
    adanet = DNN_CONFIG | {"adanet_beta": 5, "mixture_weight_initializer": 1}
    for patience in (2, 3):
        report = runner.train(adanet=adanet, patience={"search": patience})
        assert get_best_indices(report)[1:] == [0] * patience
        assert report["stop_reason"].startswith("patience.search")


def test_diverged_candidate_is_excluded(runner):
    divergent = {"name": "wild", "hidden_units": [8], "optimizer": "sgd", "learning_rate": 1e6}
    adanet = {"max_iteration_steps": 50, "force_grow": True}
    report = runner.train(adanet=adanet, candidate=[divergent, CANDIDATE_POOL[0]], max_iterations=2)
    assert get_names(report["members"]) == ["t0_wide", "t1_wide"]
    assert "t0_wild: training diverged, so the subnetwork was excluded" in runner.stderr
    assert np.isfinite(runner.predict().prediction).all()
    assert "every candidate diverged" in runner.train_expecting_input_error(
        adanet=adanet, candidate=[divergent]
    )


def test_model_is_independent_of_thread_count_and_interruptions(runner):
    adanet = {"max_iteration_steps": 12, "force_grow": True}
    pool = [{"hidden_units": [256, 256], "dropout": 0.1, "sample": s} for s in (1, 2)]
    config = {
        "adanet": adanet,
        "candidate": pool,
        "ensembler": TRAINED_ENSEMBLERS,
        "max_iterations": 2,
    }
    uninterrupted = runner.train("uninterrupted", threads=1, **config)
    assert runner.train(threads=3, max_steps=17, **config)["open_iteration"]["global_step"] == 17
    assert runner.train(threads=2, **config) == uninterrupted
    pd.testing.assert_frame_equal(
        runner.predict(), runner.predict("uninterrupted"), check_exact=True
    )


def test_input_position_persists_across_iterations_and_runs(runner):
    adanet = DNN_CONFIG | {"max_iteration_steps": 4}
    report = runner.train(adanet=adanet, network={"epochs": 2})
    assert (report["global_step"], len(report["iterations"])) == (10, 2)
    assert report["stop_reason"] == "the input ended"
    report = runner.train(adanet=adanet, network={"epochs": 4})
    assert (report["global_step"], len(report["iterations"])) == (20, 5)
