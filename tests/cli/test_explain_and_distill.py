"""Explanations, permutation feature importance and distillation."""

import io
import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
    make_customers,
    read_all_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    select_label,
    write_csv,
)
from scipy.special import expit, softmax

SMALL_OPTIONS = ("--preset", "fast", "--width", 32, "--epochs", 3)
MIXED_FAMILY_OPTIONS = ("--preset", "fast", "--max-iterations", 3, "--epochs", 8, "--folds", 2)
ARGUMENTS_BY_TASK = {
    "binary": ("churn",),
    "multiclass": ("tier",),
    "regression": ("spend",),
    "quantile": ("spend", "--quantiles", "0.49,0.5,0.51"),
    "poisson": ("spend", "--task", "poisson"),
    "two_heads": ("spend,tier",),
}


def make_labeled_customers(labels, row_count, seed):
    frame = make_customers(row_count, seed)
    return frame.drop(columns=[c for c in ("spend", "churn", "tier") if c not in labels.split(",")])


@pytest.fixture(scope="module", params=ARGUMENTS_BY_TASK)
def task_directory(request, tmp_path_factory):
    """A directory with an ensemble of networks and trees, its training data and test data."""
    labels, *options = ARGUMENTS_BY_TASK[request.param]
    directory = tmp_path_factory.mktemp(request.param)
    data = write_csv(make_labeled_customers(labels, 500, seed=0), directory / "train.csv")
    write_csv(make_labeled_customers(labels, 500, seed=1), directory / "test.csv")
    write_csv(make_labeled_customers(labels, 20, seed=2), directory / "sample.csv")
    run_train(data, labels, directory / "model", *MIXED_FAMILY_OPTIONS, *options)
    return directory


def test_prediction_is_independent_of_batch_and_thread_count(task_directory, tmp_path):
    lines = run_adagrow(
        "predict", task_directory / "model", task_directory / "test.csv"
    ).stdout.splitlines()
    assert (
        run_adagrow(
            "predict", task_directory / "model", task_directory / "test.csv", "--threads", 1
        ).stdout.splitlines()
        == lines
    )
    single_row_file = write_csv(
        pd.read_csv(task_directory / "test.csv").iloc[[333]], tmp_path / "one.csv"
    )
    assert run_adagrow(
        "predict", task_directory / "model", single_row_file
    ).stdout.splitlines() == [lines[0], lines[334]]


def test_contributions_sum_to_prediction(task_directory):
    predictions = run_predict(task_directory / "model", task_directory / "sample.csv")
    explained = run_predict(task_directory / "model", task_directory / "sample.csv", "--explain")
    pd.testing.assert_frame_equal(explained[predictions.columns], predictions)
    outputs = [name.removesuffix("baseline") for name in explained if name.endswith("baseline")]
    assert outputs
    totals = {}
    for output in outputs:
        contribution_columns = [
            f"{output}contribution_{c}" for c in ("age", "income", "city", "joined")
        ]
        totals[output] = explained[f"{output}baseline"] + explained[contribution_columns].sum(
            axis=1
        )
        assert explained[contribution_columns].std().min() > 0
    if classes := [o for o in outputs if o.endswith(("bronze/", "silver/", "gold/"))]:
        names = ["/probability_".join(("/" + o).rsplit("/", 2)[:2]).lstrip("/") for o in classes]
        logits = np.column_stack([totals.pop(o) for o in classes])
        np.testing.assert_allclose(softmax(logits, axis=1), predictions[names], atol=1e-5)
    for output, total in totals.items():
        if "probability_yes" in predictions:
            np.testing.assert_allclose(expit(total), predictions["probability_yes"], atol=1e-5)
        elif "logit" in explained:
            np.testing.assert_allclose(np.exp(total), predictions["prediction"], rtol=1e-9)
        else:
            name = f"quantile_{output[:-1]}" if output.startswith("0.") else f"{output}prediction"
            np.testing.assert_allclose(total, predictions[name], rtol=0, atol=1e-6)


def test_student_loss_is_close_to_teacher_loss_and_is_reported(task_directory, tmp_path):
    student = tmp_path / "student"
    unlabeled_file = write_csv(
        pd.read_csv(task_directory / "train.csv").iloc[:, :5], tmp_path / "rows.csv"
    )
    command = (
        "distill",
        task_directory / "model",
        unlabeled_file,
        "--model-dir",
        student,
        *SMALL_OPTIONS,
    )
    report = json.loads(
        run_adagrow(*command, "--valid", task_directory / "test.csv", "--json").stdout
    )
    for role, model in (("teacher", task_directory / "model"), ("student", student)):
        reported, evaluated = (
            report[role]["metrics"],
            run_evaluate(model, task_directory / "test.csv"),
        )
        assert reported == pytest.approx({name: evaluated[name] for name in reported})
    losses = [report[role]["metrics"]["average_loss"] for role in ("teacher", "student")]
    assert losses[1] < 1.1 * losses[0]
    assert report["student"]["models"] <= 2 < report["teacher"]["models"]
    assert list(run_predict(student, task_directory / "sample.csv")) == list(
        run_predict(task_directory / "model", task_directory / "sample.csv")
    )
    assert run_inspect(student)["distilled"]
    assert run_inspect(student)["importance"]["rows"] == 500
    assert "teacher" in run_adagrow("inspect", student).stdout


def test_student_preserves_monotone_constraints(tmp_path):
    customers = select_label(make_customers(400, seed=0), "spend")
    data = write_csv(customers, tmp_path / "customers.csv")
    teacher = run_train(
        data, "spend", tmp_path / "teacher", "--preset", "fast", "--monotone", "age=+,income=-"
    )
    stdout = run_adagrow(
        "distill", teacher, data, "--model-dir", tmp_path / "student", "--preset", "fast"
    ).stdout
    assert "rows that the teacher was not trained on" in stdout
    for column, sign, grid_values in (
        ("age", 1, np.arange(10, 90)),
        ("income", -1, np.geomspace(300, 3e4, 80)),
    ):
        grid = (
            customers.head(40)
            .loc[np.repeat(np.arange(40), 80)]
            .assign(**{column: np.tile(grid_values, 40)})
        )
        curves = run_predict(
            tmp_path / "student", write_csv(grid, tmp_path / "grid.csv")
        ).to_numpy()
        deltas = sign * np.diff(curves.reshape(40, 80))
        assert deltas.min() >= 0
        assert deltas.max() > 0


def test_distill_protects_existing_models_and_is_independent_of_thread_count(model, data, tmp_path):
    before = read_all_files(model)
    assert "contains the teacher model" in run_expecting_input_error(
        "distill", model, data, "--model-dir", model, "--overwrite"
    )
    assert read_all_files(model) == before
    command = ("distill", model, data, "--model-dir", tmp_path / "student", *SMALL_OPTIONS)
    assert "would bias both models' metrics" in run_expecting_input_error(*command, "--valid", data)
    assert not (tmp_path / "student").exists()
    run_adagrow(*command, "--threads", 1)
    first_manifest = (tmp_path / "student" / "adagrow.json").read_text()
    assert "set --overwrite" in run_expecting_input_error(*command)
    run_adagrow(*command, "--overwrite", "--threads", 2)
    assert (tmp_path / "student" / "adagrow.json").read_text() == first_manifest


def make_additive_frame(row_count, seed):
    """y = 3a + b * c + a group effect. The column `noise` has no effect."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-1, 1, (row_count, 4)).round(3), columns=[*"abc", "noise"])
    frame["group"] = rng.choice([*"pqrstu"], row_count)
    effect = 3 * frame.a + frame.b * frame.c + frame.group.isin([*"pqr"])
    return frame.assign(y=effect + rng.normal(0, 0.1, row_count))


@pytest.mark.parametrize("learners", ["networks", "boosting", "forests"])
def test_explanations_and_importance_recover_true_effects(learners, tmp_path):
    data = write_csv(make_additive_frame(3000, seed=0), tmp_path / "sum.csv")
    options = ("--preset", "fast", "--max-iterations", 1, "--learners", learners)
    model = run_train(data, "y", tmp_path / "model", *options)
    test_frame = make_additive_frame(2000, seed=1)
    result = run_adagrow(
        "predict", model, write_csv(test_frame.head(60), tmp_path / "sample.csv"), "--explain"
    )
    assert (
        "are exact Shapley values" if learners == "boosting" else "are approximate Shapley values"
    ) in result.stderr
    output = pd.read_csv(io.StringIO(result.stdout))
    explained_rows = test_frame.head(60)
    true_contributions = {
        "a": 3 * explained_rows.a,
        "b": explained_rows.b * explained_rows.c / 2,
        "group": explained_rows.group.isin([*"pqr"]) - 0.5,
        "noise": 0,
    }
    for name, true_contribution in true_contributions.items():
        assert np.abs(output[f"contribution_{name}"] - true_contribution).mean() < 0.1
    assert output["baseline"].to_numpy() == pytest.approx(0.5, abs=0.15)

    # Shuffling a term adds twice its variance to the squared error.
    test_importance = json.loads(
        run_adagrow(
            "importance", model, write_csv(test_frame, tmp_path / "test.csv"), "--json"
        ).stdout
    )
    assert test_importance["score"] == pytest.approx(
        run_evaluate(model, tmp_path / "test.csv")["rmse"]
    )
    tolerance = 0.15 if learners == "forests" else 0.1  # Forests underfit the b * c term.
    for importance in (test_importance, run_inspect(model)["importance"]):
        assert importance["rows"] >= 30
        assert [column["name"] for column in importance["columns"]][::4] == ["a", "noise"]
        for column in importance["columns"]:
            variance = {"a": 3, "b": 1 / 9, "c": 1 / 9, "group": 0.25, "noise": 0}[column["name"]]
            expected = math.sqrt(importance["score"] ** 2 + 2 * variance) - importance["score"]
            assert abs(column["increase"] - expected) < tolerance + 3 * column["standard_error"]


def test_tree_contributions_equal_exact_shapley_values(tmp_path):
    """On a full grid the columns are independent, so Shapley values follow from predictions."""
    grid = pd.DataFrame(itertools.product(range(3), repeat=3), columns=[*"abc"]) + 0.5
    rows = pd.concat([grid] * 200).assign(y=lambda f: f.a * f.b + 2 * (f.c > f.a) + f.b)
    options = ("--task", "regression", "--learners", "boosting", "--max-iterations", 1)
    model = run_train(write_csv(rows, tmp_path / "rows.csv"), "y", tmp_path / "model", *options)
    output = run_predict(model, write_csv(grid, tmp_path / "grid.csv"), "--explain")

    def compute_conditional_mean(columns):
        if not columns:
            return output.prediction.mean()
        return output.prediction.groupby([grid[c] for c in columns]).transform("mean")

    for column in "abc":
        orders = list(itertools.permutations("abc"))
        coalitions = [order[: order.index(column)] for order in orders]
        value = sum(
            compute_conditional_mean((*b, column)) - compute_conditional_mean(b) for b in coalitions
        ) / len(orders)
        np.testing.assert_allclose(output[f"contribution_{column}"], value, atol=0.03)


def test_stored_importance_of_overfitted_category_is_zero(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": rng.normal(size=3000), "id": [f"k{i}" for i in rng.integers(0, 900, 3000)]}
    )
    rows["y"] = rows.x + rng.normal(size=3000)
    data = write_csv(rows, tmp_path / "rows.csv")
    options = ("--categorical", "id", "--learners", "forests", "--max-iterations", 1)
    model = run_train(data, "y", tmp_path / "model", "--preset", "fast", *options)
    in_sample = json.loads(run_adagrow("importance", model, data, "--json").stdout)["columns"]
    held_out = run_inspect(model)["importance"]["columns"]
    assert in_sample[1]["name"] == held_out[1]["name"] == "id"
    assert in_sample[1]["increase"] > 5 * in_sample[1]["standard_error"]
    assert abs(held_out[1]["increase"]) < 3 * held_out[1]["standard_error"]


def make_tagged_frame(row_count, seed):
    """y = x + a shop effect + 2 for the tag `hot`."""
    rng = np.random.default_rng(seed)
    shop_ids = rng.integers(0, 12, row_count)
    tags = [rng.choice(["hot", "new", "old", "red"], 2, replace=False) for _ in range(row_count)]
    frame = pd.DataFrame(
        {"x": rng.normal(size=row_count).round(2), "shop": [f"s{i}" for i in shop_ids]}
    )
    frame["tags"] = ["|".join(row_tags) for row_tags in tags]
    return frame.assign(y=frame.x + shop_ids % 3 + 2 * frame.tags.str.contains("hot"))


def test_hashed_ids_and_list_features_are_explained_and_distilled(tmp_path):
    data = write_csv(make_tagged_frame(3000, seed=0), tmp_path / "tagged.csv")
    test_frame = make_tagged_frame(200, seed=1)
    config = tmp_path / "tags.toml"
    config.write_text(
        '[[feature]]\nkind = "vocabulary"\nkey = "tags"\nseparator = "|"\n'
        'vocabulary_list = ["hot", "new", "old", "red"]\n'
    )
    teacher = run_train(data, "y", tmp_path / "teacher", "--config", config, "--stream")
    run_adagrow("distill", teacher, data, "--model-dir", tmp_path / "student", *SMALL_OPTIONS)
    teacher_predictions = run_predict(
        teacher, write_csv(test_frame, tmp_path / "test.csv")
    ).prediction
    for model in (teacher, tmp_path / "student"):
        output = run_predict(model, tmp_path / "test.csv", "--explain")
        assert np.abs(output.prediction - teacher_predictions).mean() < 0.1
        np.testing.assert_allclose(output.iloc[:, 1:].sum(axis=1), output.prediction, atol=1e-6)
        assert (
            np.corrcoef(output.contribution_tags, test_frame.tags.str.contains("hot"))[0, 1] > 0.9
        )
        importance = json.loads(
            run_adagrow("importance", model, tmp_path / "test.csv", "--json").stdout
        )
        assert min(column["increase"] for column in importance["columns"]) > 0.5


def test_model_with_only_list_feature_is_explained(tmp_path):
    rows = make_tagged_frame(600, seed=0)[["tags"]]
    data = write_csv(rows.assign(y=2.5 * rows.tags.str.contains("hot")), tmp_path / "tagged.csv")
    config = tmp_path / "tags.toml"
    config.write_text(
        '[[feature]]\nkind = "hashed"\nkey = "tags"\nseparator = "|"\n'
        "hash_bucket_size = 999\ndimension = 2\n"
    )
    options = ("--config", config, "--task", "regression", "--stream", "--preset", "fast")
    output = run_predict(run_train(data, "y", tmp_path / "model", *options), data, "--explain")
    np.testing.assert_allclose(output.iloc[:, 1:].sum(axis=1), output.prediction, atol=1e-6)
    effects = output.contribution_tags.groupby(rows.tags.str.contains("hot")).mean()
    assert effects[True] - effects[False] == pytest.approx(2.5, abs=0.3)


def test_student_learns_categories_absent_from_distillation_data(tmp_path):
    rows = make_tagged_frame(2000, seed=0).drop(columns="tags")
    teacher = run_train(
        write_csv(rows, tmp_path / "all.csv"), "y", tmp_path / "teacher", *QUICK_OPTIONS
    )
    subset_file = write_csv(rows[rows.shop != "s2"], tmp_path / "some.csv")
    run_adagrow(
        "distill", teacher, subset_file, "--model-dir", tmp_path / "student", *SMALL_OPTIONS
    )
    excluded_file = write_csv(rows[rows.shop == "s2"], tmp_path / "others.csv")
    differences = run_predict(tmp_path / "student", excluded_file) - run_predict(
        teacher, excluded_file
    )
    assert differences.prediction.abs().mean() < 0.3
