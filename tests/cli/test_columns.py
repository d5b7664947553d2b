"""Column type inference, text columns, target leakage, encodings and separators."""

import uuid

import numpy as np
import pandas as pd
import pytest
from conftest import (
    QUICK_OPTIONS,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_predict,
    run_train,
    write_csv,
)

FAST_OPTIONS = ("--preset", "fast", "--max-iterations", 1, "--threads", 1)
ENGLISH = (["great", "superb", "Größe"], ["awful", "broken", "late"], " ")
CHINESE = (["喜欢", "满意", "漂亮"], ["失望", "退货", "糟糕"], "")
FILLER_WORDS = {
    " ": [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in "bdklmnrstxz"],
    "": ["我们", "今天", "商品", "快递", "包装", "价格", "朋友", "颜色", "质量", "因为", "已经"],
}


def make_reviews(row_count, seed, positive_words, negative_words, separator):
    """One word of each review determines its label."""
    rng = np.random.default_rng(seed)
    liked = rng.random(row_count) < 0.5
    reviews = []
    for is_positive in liked:
        words = [
            *rng.choice(FILLER_WORDS[separator], 8),
            rng.choice(positive_words if is_positive else negative_words),
        ]
        reviews.append(separator.join(rng.permutation(words)) + ".")
    return pd.DataFrame({"review": reviews, "liked": liked})


def get_columns(model):
    return {column["name"]: column for column in run_inspect(model)["columns"]}


@pytest.mark.parametrize("language", [ENGLISH, CHINESE])
def test_text_column_is_detected_and_case_insensitive(language, tmp_path):
    train_file = write_csv(make_reviews(1000, 0, *language), tmp_path / "train.csv")
    model = run_train(train_file, "liked", tmp_path / "m", *FAST_OPTIONS)
    assert get_columns(model)["review"]["kind"] == "text"
    test_frame = make_reviews(500, 1, *language)
    upper_case = test_frame.assign(review=test_frame.review.str.upper())
    assert (
        run_evaluate(model, write_csv(upper_case, tmp_path / "upper_case.csv"))["accuracy"] > 0.95
    )
    edge_cases = pd.DataFrame({"review": ["", "?!", "never seen", "12"], "other": 1})
    assert run_predict(model, write_csv(edge_cases, tmp_path / "other.csv")).notna().all(axis=None)


def test_each_column_reports_its_type_or_reason_for_being_ignored(customers, tmp_path):
    rng = np.random.default_rng(0)
    reviews = make_reviews(len(customers), 0, *ENGLISH).review
    frame = customers.assign(
        key=[uuid.UUID(bytes=rng.bytes(16)) for _ in customers.index],
        invoice=[f"Invoice number {i} of 2024" for i in customers.index],
        one=1,
        word="same old words",
        plan=rng.choice(["pay as you go", "the flat rate plan"], len(customers)),
        remark=reviews.where(customers.index % 4 == 0),
    )
    data = write_csv(frame, tmp_path / "d.csv")
    result = run_adagrow(
        "train", data, "--label=churn", "--model-dir", tmp_path / "m", "--text=city", *QUICK_OPTIONS
    )
    column_reports = get_columns(tmp_path / "m")
    reasons = {"customer_id": "identifier", "key": "identifier", "invoice": "identifier"}
    for name, reason in (reasons | {"one": "constant", "word": "constant"}).items():
        assert column_reports[name]["kind"] == "ignored"
        assert f"'{name}': {reason}" in result.stderr
    assert [column_reports[name]["kind"] for name in ("plan", "remark", "city")] == [
        "categorical",
        "text",
        "text",
    ]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_target_leakage_is_reported_and_column_is_kept(task, tmp_path):
    rng = np.random.default_rng(0)
    z = np.sort(rng.normal(0, 1, 3000))  # Sorted rows must not flag every column as leakage.
    labels_by_task = {
        "binary": (z > 1).astype(int),
        "multiclass": np.digitize(z, [-1, 0, 1]),
        "regression": z,
    }
    label = labels_by_task[task]
    renamed = np.exp(z) if task == "regression" else np.array(list("qzax"))[label]
    frame = pd.DataFrame(
        {
            "copy": label,
            "renamed": renamed,
            "near": -(z**3) * (1 + rng.normal(0, 0.01, len(z))),
            "strong": z + rng.normal(0, 0.3, len(z)),
            "coin": rng.choice(["heads", "tails"], len(z)),
            "y": label,
        }
    )
    column_reports = get_columns(
        run_train(write_csv(frame, tmp_path / "d.csv"), "y", tmp_path / "m", *QUICK_OPTIONS)
    )
    leaking_columns = [
        name
        for name, column in column_reports.items()
        if "possible target leakage" in column["note"]
    ]
    assert leaking_columns == ["copy", "renamed", "near"]
    assert all(column["kind"] != "ignored" for column in column_reports.values())


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("shift_jis", ["東京", "大阪", "名古屋", "札幌"]),
        ("shift_jis", ["ロンドン", "パリ", "ベルリン", "ローマ"]),
        ("gbk", ["北京", "上海", "广州", "深圳"]),
        ("cp1251", ["Москва", "Казань", "Омск", "Уфа"]),
    ],
)
def test_non_latin_legacy_encoding_is_rejected(encoding, cities, customers, tmp_path):
    data = write_csv(customers.assign(city=cities * 100), tmp_path / "d.csv", encoding=encoding)
    assert "save it as UTF-8" in run_expecting_input_error(
        "train", data, "--label=churn", "--model-dir", tmp_path
    )


def test_windows_1252_with_many_accents_is_decoded(customers, tmp_path):
    frame = customers.assign(city=["Þórðarhöfði", "££££", "Hämeenkyrö “ää”", "São João"] * 100)
    model = run_train(
        write_csv(frame, tmp_path / "d.csv", encoding="cp1252"),
        "city",
        tmp_path / "m",
        *QUICK_OPTIONS,
    )
    assert set(run_inspect(model)["labels"][0]["classes"]) == set(frame.city)


@pytest.mark.parametrize("separator", ["~", " "])
def test_training_separator_is_stored_with_model(separator, customers, data, tmp_path):
    custom_separator_file = write_csv(customers, tmp_path / "other.csv", sep=separator)
    model = run_train(
        custom_separator_file, "churn", tmp_path / "m", "--separator", separator, *QUICK_OPTIONS
    )
    pd.testing.assert_frame_equal(
        run_predict(model, custom_separator_file), run_predict(model, data)
    )
