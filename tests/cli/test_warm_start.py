"""Initializing subnetworks from another model with --warm-start-from."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import (
    read_model_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)
from safetensors.numpy import load_file
from training_helpers import AUTOMATIC_OPTIONS, SIMPLE_DNN_OPTIONS, build_train_arguments


def load_weights(model, member):
    networks = json.loads((model / "adagrow.json").read_text())["model"]["networks"]
    return load_file(model / next(n for n in networks if n["name"] == member)["weights"])


class TestWarmStart:
    """One step with a learning rate near 0 exposes the initial weights of a subnetwork."""

    ALL_STRATEGY_OPTIONS = (
        *SIMPLE_DNN_OPTIONS,
        "--ensemble-strategies",
        "all",
        "--initial-num-layers",
        1,
    )
    FROZEN_OPTIONS = (
        *ALL_STRATEGY_OPTIONS,
        "--max-steps",
        1,
        "--optimizer",
        "sgd",
        "--learning-rate",
        1e-6,
        "--seed",
        1,
    )

    @pytest.fixture
    def source(self, data, tmp_path):
        return run_train(
            data, "churn", tmp_path / "source", *self.ALL_STRATEGY_OPTIONS, "--max-steps", 50
        )

    def train_warm_started(self, data, source, *options):
        options = (*self.FROZEN_OPTIONS, "--warm-start-from", source, "--overwrite", *options)
        return run_train(data, "churn", source.parent / "m", *options)

    def get_copied_tensors(
        self, model, source, member="t0_1_layer_dnn", source_member="t0_1_layer_dnn"
    ):
        weights, source_weights = load_weights(model, member), load_weights(source, source_member)
        return {
            k
            for k in weights
            if k in source_weights and np.allclose(weights[k], source_weights[k], atol=1e-5)
        }

    def test_variable_pattern_matches_name_prefix(self, data, source):
        model = self.train_warm_started(data, source)
        assert self.get_copied_tensors(model, source) == set(load_weights(source, "t0_1_layer_dnn"))
        assert run_inspect(model)["global_step"] == 1
        model = self.train_warm_started(data, source, "--warm-start-vars", "1_layer_dnn/hid")
        assert self.get_copied_tensors(model, source) == {"hidden_0/kernel", "hidden_0/bias"}

    def test_rename_loads_different_source_variable(self, data, source):
        name = "2_layer_dnn/hidden_0/kernel"
        options = ("--warm-start-vars", name, "--warm-start-renames", f"{name}=1{name[1:]}")
        model = self.train_warm_started(data, source, *options)
        assert self.get_copied_tensors(model, source, member="t0_2_layer_dnn") == {
            "hidden_0/kernel"
        }

    def test_category_embeddings_are_remapped_by_vocabulary(self, customers, source, tmp_path):
        def load_embeddings(model):
            columns = json.loads((model / "adagrow.json").read_text())["model"]["columns"]
            cities = next(c for c in columns["inferred"] if c["name"] == "city")["vocabulary"][
                "entries"
            ]
            table = load_weights(model, "t0_1_layer_dnn")["inputs/categories/0"]
            return dict(zip(cities, table[1:], strict=True))

        changed_data = write_csv(
            customers.replace({"Lima": "Turin"}).query("city != 'Oslo' or age < 40"),
            tmp_path / "moved.csv",
        )
        source_embeddings, embeddings = (
            load_embeddings(source),
            load_embeddings(self.train_warm_started(changed_data, source)),
        )
        assert [*source_embeddings].index("Oslo") != [*embeddings].index("Oslo")
        for city in ("Oslo", "Pune", "Zürich"):
            assert embeddings[city] == pytest.approx(source_embeddings[city], abs=1e-5)
        assert embeddings["Turin"] == pytest.approx(0, abs=1e-5)

    def test_warm_start_is_ignored_once_checkpoint_exists(self, data, source, tmp_path):
        options = (*self.ALL_STRATEGY_OPTIONS, "--warm-start-from", source)
        uninterrupted = run_train(
            data, "churn", tmp_path / "uninterrupted", *options, "--max-steps", 9
        )
        resumed = run_train(data, "churn", tmp_path / "resumed", *options, "--max-steps", 4)
        shutil.rmtree(source)
        assert read_model_files(
            run_train(data, "churn", resumed, *options, "--max-steps", 9)
        ) == read_model_files(uninterrupted)

    def test_automatic_search_warm_starts_from_export(self, data, tmp_path):
        one_iteration_options = (*AUTOMATIC_OPTIONS, "--max-iterations", 1)
        source = run_train(
            data, "churn", tmp_path / "source", *one_iteration_options, "--exporters", "final"
        )
        warm_start_options = ("--warm-start-from", next((source / "export" / "final").iterdir()))
        assert (
            "scores are optimistically biased"
            in run_adagrow(
                *build_train_arguments(
                    data, tmp_path / "m", *one_iteration_options, *warm_start_options
                )
            ).stderr
        )
        before, after = (
            run_inspect(m)["iterations"][0]["subnetworks"] for m in (source, tmp_path / "m")
        )
        assert any(new["loss"] < old["loss"] for old, new in zip(before, after, strict=True))

    def test_invalid_warm_start_options_are_rejected(self, data, source, tmp_path):
        def get_error(*options):
            return run_expecting_input_error(
                *build_train_arguments(
                    data, tmp_path / "m", *self.ALL_STRATEGY_OPTIONS, "--warm-start-from", *options
                )
            )

        assert "holds no model" in get_error(tmp_path / "none")
        assert "'hidden_0' matches no variable" in get_error(
            source, "--warm-start-vars", "hidden_0"
        )
        assert "'(' is not a valid regular expression" in get_error(
            source, "--warm-start-vars", "("
        )
        assert "'a' matches no variable" in get_error(source, "--warm-start-renames", "a=b")
        assert "has no variable 'b/" in get_error(source, "--warm-start-renames", "1_layer_dnn=b")
        assert re.search(
            r"has shape \((\d+), 32\) in the source; expected \(\1, 8\)",
            get_error(source, "--layer-size", 8),
        )

    @pytest.mark.parametrize("embedding", ["none", "periodic", "piecewise-linear"])
    def test_new_columns_leave_initial_predictions_unchanged(self, customers, tmp_path, embedding):
        options = (*SIMPLE_DNN_OPTIONS, "--embedding", embedding)
        old_table = customers.assign(region="north", visits=0)[["region", "visits", *customers]]
        old_data = write_csv(old_table, tmp_path / "old.csv")
        # Both runs select the linear network, whose logits then are those of the model.
        options += ("--best-ensemble-indices", 0)
        source = run_train(old_data, "churn", tmp_path / "source", *options, "--max-steps", 50)
        rng = np.random.default_rng(0)
        new_table = old_table.assign(
            region=rng.choice(["north", "south"], len(old_table)),
            visits=rng.normal(size=len(old_table)),
            flag=rng.choice([0, 1, np.nan], len(old_table)),
        )
        new_data = write_csv(new_table, tmp_path / "new.csv")
        options += ("--max-steps", 1, "--optimizer", "sgd", "--learning-rate", 1e-6)
        model = run_train(new_data, "churn", tmp_path / "m", *options, "--warm-start-from", source)
        kinds = {column["name"]: column["kind"] for column in run_inspect(model)["columns"]}
        assert "ignored" not in (kinds["region"], kinds["visits"], kinds["flag"])
        np.testing.assert_allclose(
            run_predict(model, new_data).probability_yes,
            run_predict(source, old_data).probability_yes,
            atol=1e-4,
        )

    def test_trees_are_not_warm_started_silently(self, data, model, tmp_path):
        arguments = build_train_arguments(data, tmp_path / "m", "--warm-start-from", model)
        error = run_expecting_input_error(*arguments, "--learners", "boosting")
        assert "initializes only networks" in error
        result = run_adagrow(*arguments, *AUTOMATIC_OPTIONS, "--max-iterations", 1)
        assert re.search(r"--warm-start-from has no effect on .*'(boost|trees)", result.stderr)


SEASONS = np.arange(400) % 4
SPARSE_ZEROS = np.where(np.arange(400) % 5 == 0, np.nan, 0)


def write_seasons(path, column, effect, seed):
    """Write a table whose label depends on a, b and `effect`, which only `column` reveals."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    table["y"] = 2 * table.a + table.b + rng.normal(size=400) + effect
    return write_csv(table if column is None else table.assign(season=column), path)


@pytest.mark.parametrize(
    ("old_column", "new_column", "effect"),
    [
        (0, SEASONS, 5 * SEASONS),
        (None, SEASONS, 5 * SEASONS),
        (np.nan, SEASONS, 5 * SEASONS),
        (SPARSE_ZEROS, 1e6 + 1000 * SEASONS, 5 * SEASONS),
        ("winter", np.array(["winter", "spring", "summer", "fall"])[SEASONS], 5 * SEASONS),
        (SEASONS - 1.5, np.where(SEASONS < 2, np.nan, 0), 12 * (SEASONS < 2)),
        (SEASONS, 0, 0),
    ],
    ids=["constant", "absent", "empty", "one_value", "category", "newly_missing", "newly_constant"],
)
def test_warm_start_learns_a_column_that_the_source_could_not_use(
    tmp_path, old_column, new_column, effect
):
    options = ("--preset", "fast", "--learners", "networks", "--max-iterations", 1, "--folds", 2)
    source = run_train(
        write_seasons(tmp_path / "old.csv", old_column, 0, 0), "y", tmp_path / "source", *options
    )
    new_data = write_seasons(tmp_path / "new.csv", new_column, effect, 1)
    arguments = (new_data, "y", tmp_path / "m", *options, "--warm-start-from", source)
    run_train(*arguments, "--max-steps", 1)
    model = run_train(*arguments)
    test_data = write_seasons(tmp_path / "test.csv", new_column, effect, 2)
    assert run_evaluate(model, test_data)["rmse"] < 1.5  # The noise has 1, and `effect` over 5.
