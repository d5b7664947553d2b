"""Which cells are the same value: letter case, units, offsets and class markers."""

import numpy as np
import pandas as pd
import pytest
from conftest import (
    read_all_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)

BOOSTING = ("--preset", "fast", "--learners", "boosting", "--max-iterations", 1, "--folds", 2)
STREAMING = ("--stream", "--preset", "fast", "--epochs", 10, "--hidden-units", 8)
ROW_COUNT = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def train(tmp_path):
    """Trains on a dict of columns with the label y."""

    def train_on_columns(columns, *options):
        data = write_csv(pd.DataFrame(columns), tmp_path / "train.csv")
        return run_train(data, "y", tmp_path / "model", "--threads", 1, *(options or BOOSTING))

    return train_on_columns


def write_new_rows(model, columns):
    return write_csv(pd.DataFrame(columns), model.parent / "new.csv")


def predict_columns(model, columns):
    return run_predict(model, write_new_rows(model, columns)).prediction.to_numpy()


def get_label(model):
    return run_inspect(model)["labels"][0]


@pytest.mark.parametrize("mode", [BOOSTING, STREAMING], ids=["memory", "stream"])
def test_count_label_is_numeric(mode, rng, train):
    x = rng.normal(size=1500)
    counts = rng.poisson(np.exp(1.5 + 0.4 * x))
    model = train({"x": x, "y": counts}, *mode)
    assert get_label(model)["task"] == "regression"
    assert predict_columns(model, {"x": x}).sum() == pytest.approx(counts.sum(), rel=0.03)


@pytest.mark.parametrize("mode", [BOOSTING, STREAMING], ids=["memory", "stream"])
@pytest.mark.parametrize("classes", [("Polish", "polish", "other"), ("null", "alt", "other")])
def test_classes_that_the_features_separate_are_kept(classes, mode, rng, train):
    codes = rng.integers(0, 3, ROW_COUNT)
    columns = {"x": codes + rng.normal(0, 0.1, ROW_COUNT), "y": np.array(classes)[codes]}
    assert set(get_label(train(columns, *mode))["classes"]) == set(classes)


@pytest.mark.parametrize("marker", ["null", "NA", "N/A"])
def test_error_names_the_class_that_was_read_as_missing(marker, rng, tmp_path):
    x = rng.normal(size=200)
    data = write_csv(pd.DataFrame({"x": x, "y": np.where(x > 0, marker, "alt")}), tmp_path / "a")
    message = run_expecting_input_error("train", data, "--label=y", "--model-dir", tmp_path / "m")
    assert f"'{marker}'" in message


@pytest.mark.parametrize("values", [("aB3x", "Ab3X", "ab3x"), ("Polish", "polish", "POLISH")])
def test_categories_that_differ_in_case_and_label_stay_distinct(values, rng, train):
    codes = rng.integers(0, 3, ROW_COUNT)
    model = train({"c": np.array(values)[codes], "y": 10.0 * codes + rng.normal(size=ROW_COUNT)})
    np.testing.assert_allclose(predict_columns(model, {"c": values}), [0, 10, 20], atol=1)


@pytest.mark.parametrize(
    "options", [BOOSTING, (*BOOSTING, "--categorical", "c"), STREAMING], ids=str
)
def test_spellings_of_a_boolean_are_one_category(options, rng, train):
    spellings = ["Yes", "yes", "YES "]
    cells = rng.choice([*spellings, "No", "no"], ROW_COUNT)
    labels = 10.0 * np.isin(cells, spellings) + rng.normal(size=ROW_COUNT)
    predictions = predict_columns(train({"c": cells, "y": labels}, *options), {"c": spellings})
    assert len(set(predictions)) == 1


def test_groups_that_differ_in_case_are_distinct(rng, train):
    x = rng.normal(size=100)
    columns = {"g": np.tile(["aB3x", "Ab3X"], 50), "x": x, "y": x}
    assert run_inspect(train(columns, *BOOSTING, "--group", "g"))["folds"] == 2


def test_streamed_model_finds_a_category_by_its_normal_form(rng, train):
    columns = {
        "zip": rng.choice(["0213", "0450", "5003"], 3000),
        "city": rng.choice(["Oslo", "Lima", ""], 3000),
    }
    labels = 100 * (columns["zip"] == "0213") + 50 * (columns["city"] == "Oslo")
    model = train(columns | {"y": labels + rng.normal(size=3000)}, *STREAMING)
    expected = predict_columns(model, {"zip": ["0213", "5003"], "city": ["Oslo", ""]})
    actual = predict_columns(model, {"zip": ["213", "05003"], "city": ["OSLO", "NA"]})
    np.testing.assert_array_equal(actual, expected)
    assert expected[0] > expected[1] + 50


def make_times(rng, row_count):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 4e5, row_count), "min")


@pytest.mark.parametrize("offsets", [[""], ["+09:00"], ["-08:00", "+01:00", "+09:00"]], ids=str)
def test_local_hour_is_learned_and_kept(offsets, rng, train):
    def make_columns(choices):
        times = make_times(rng, 1000)
        suffixes = rng.choice(choices, len(times)).astype(object)
        return {"t": times.astype(str) + suffixes, "y": (times.hour >= 9) & (times.hour < 17)}

    model = train(make_columns(offsets))
    assert (
        run_evaluate(model, write_new_rows(model, make_columns(["-08:00", "+09:00"])))["accuracy"]
        > 0.95
    )


@pytest.mark.parametrize("zones", [["UTC"], ["Etc/GMT+8", "Etc/GMT-9"]], ids=str)
def test_hour_in_utc_is_learned(zones, rng, train):
    def make_columns(choices):
        times = make_times(rng, 1000).tz_localize("UTC")
        cells = [str(time.tz_convert(str(rng.choice(choices)))) for time in times]
        return {"t": cells, "y": times.hour >= 12}

    model = train(make_columns(zones))
    new_rows = write_new_rows(model, make_columns(["Etc/GMT+8", "Etc/GMT-9"]))
    assert run_evaluate(model, new_rows)["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("training_format", "other_cells"),
    [("${}", ["¥5", "R$5", "5%", "\uffe55", "5 kg"]), ("{} kg", ["$5", "5 lb"]), ("{}%", ["€5"])],
)
def test_another_unit_at_prediction_is_an_error(training_format, other_cells, rng, train):
    values = rng.uniform(1, 900, 300).round(2)
    model = train({"x": [training_format.format(value) for value in values], "y": values})
    assert len(set(predict_columns(model, {"x": [training_format.format(5), "5"]}))) == 1
    for cell in other_cells:
        message = run_expecting_input_error("predict", model, write_new_rows(model, {"x": [cell]}))
        assert f"row 1, column 'x': '{cell}'" in message


def test_another_currency_in_a_label_is_an_error(rng, train):
    x = rng.uniform(1, 900, 300).round(2)
    model = train({"x": x, "y": [f"${value}" for value in x]})
    new_rows = write_new_rows(model, {"x": [5, 6], "y": ["$5", "¥6"]})
    assert "row 2, column 'y': '¥6'" in run_expecting_input_error("evaluate", model, new_rows)


def test_mixed_currencies_are_told_apart(rng, train):
    values, is_yen = rng.uniform(1, 9, ROW_COUNT).round(2), rng.random(ROW_COUNT) < 0.5
    cells = np.where(is_yen, "¥", "$") + values.astype(str)
    model = train({"x": cells, "y": np.where(is_yen, 1, 100) * values})
    np.testing.assert_allclose(predict_columns(model, {"x": ["$5", "¥5"]}), [500, 5], atol=30)


@pytest.mark.parametrize("copy_count", [1, 2])
def test_model_stores_no_rare_word_in_clear(copy_count, rng, train, tmp_path):
    surnames = ["".join(rng.choice(list("bcdfghklm"), 9)) for _ in range(200)]
    phrases = ["the patient reports pain", "follow up in two weeks", "no change since last visit"]
    notes = [f"{rng.choice(phrases)} mr {surnames[row // 2]}" for row in range(400)]
    notes[5] += " card 4111111111111111"
    notes[9] += " card 4111111111111111"
    notes *= copy_count
    rows = list(enumerate(notes))
    frame = {
        "note": notes,
        "forced": [note if row % 9 == 0 else row for row, note in rows],
        "mixed": [note if row % 4 == 0 and row < 400 else row % 7 for row, note in rows],
        "y": ["pain" in note for note in notes],
    }
    model = train(frame, *BOOSTING, "--numeric", "forced")
    assert run_evaluate(model, tmp_path / "train.csv")["accuracy"] == 1
    contents = b"".join(read_all_files(model).values()).decode("latin-1")
    contents += run_adagrow("inspect", model, "--json").stdout
    assert not [word for word in ["4111111111111111", *surnames] if word in contents]


def test_list_of_recurring_codes_is_text(rng, train):
    codes = [f"{letter}{number}" for letter in "EKJ" for number in range(10, 40)]
    cells = [" ".join(rng.choice(codes, 5)) for _ in range(ROW_COUNT)]
    model = train({"diagnoses": cells, "y": ["E1" in cell for cell in cells]})
    assert run_inspect(model)["columns"][0]["kind"] == "text"
