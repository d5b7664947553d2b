"""adagrow.Estimator: inputs, generators, strategies, heads and feature columns."""

import itertools
import re

import estimator_helpers
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_predict, write_csv
from estimator_helpers import DATA, DnnBuilder, X, Y, get_report
from python_helpers import run_python
from sklearn import metrics

import adagrow
from adagrow import early_stopping, ensemble, layers, optimizers, subnetwork

make_estimator = estimator_helpers.make_estimator


def test_tutorial_trains_weighted_ensemble_and_stops_early(tmp_path):
    stdout = run_python(ROOT / "examples" / "adanet_tutorial.py", tmp_path)
    model_report = adagrow.inspect(tmp_path)
    assert model_report["stop_reason"].startswith("stop_if_no_decrease")
    assert model_report["global_step"] < 30_000
    assert all(
        m["weight"] != pytest.approx(1 / len(model_report["members"]))
        for m in model_report["members"]
    )
    assert float(re.search(r"RMSE: (\S+)", stdout)[1]) < 62  # Predicting the mean gives 70.


def test_train_evaluate_predict_and_export_are_consistent(make_estimator, tmp_path):
    estimator = make_estimator().train(DATA, steps=60).train(lambda mode: DATA, max_steps=150)
    results = estimator.evaluate(lambda: DATA, name="again")
    predictions = [row["predictions"][0] for row in estimator.predict(lambda: X)]
    assert results["global_step"] == 150
    assert results["average_loss"] == pytest.approx(
        metrics.mean_squared_error(Y, predictions), 1e-3
    )
    assert results["r2"] > 0.9
    assert list(early_stopping.read_eval_metrics(estimator.eval_dir("again"))) == [150]
    assert estimator.latest_checkpoint().endswith("model.ckpt-150")
    exported = estimator.export_saved_model(tmp_path / "exports")
    rows = tmp_path / "rows.csv"
    np.savetxt(rows, X, delimiter=",", header="x0,x1,x2", comments="")
    np.testing.assert_allclose(run_predict(exported, rows).prediction, predictions, rtol=1e-6)
    signature_output = adagrow.load(exported).signatures(X)["serving_default"]["value"]
    np.testing.assert_allclose(signature_output[:, 0], predictions, rtol=1e-6)


def generate_batches():
    return (
        ({"a": X[i : i + 32, :2], "b": X[i : i + 32, 2]}, Y[i : i + 32]) for i in range(0, 256, 32)
    )


def test_training_stops_at_end_of_input(make_estimator):
    assert get_report(make_estimator().train(generate_batches, max_steps=100))["global_step"] == 8


def test_table_is_read_once_without_step_limit(make_estimator):
    assert get_report(make_estimator(batch_size=64).train(DATA))["global_step"] == 4


def test_training_resumes_on_infinite_input(make_estimator):
    estimator = make_estimator().train(lambda: itertools.cycle(generate_batches()), steps=20)
    estimator.train(lambda: itertools.cycle(generate_batches()), max_steps=70)
    assert estimator.evaluate(itertools.cycle(generate_batches()), steps=3)["global_step"] == 70


def test_generators_receive_reports_and_builders_receive_previous_ensemble(make_estimator):
    calls = []

    class Generator(subnetwork.Generator):
        def generate_candidates(self, iteration_number, all_reports):
            calls.append((iteration_number, [(r.name, r.hparams) for r in all_reports]))
            return [DnnBuilder(reads_previous=True)]

    materializer = adagrow.ReportMaterializer(lambda: DATA)
    options = {"report_materializer": materializer, "force_grow": True, "max_iterations": 2}
    estimator = make_estimator(generator=Generator(), **options).train(DATA)
    assert (1, [("dnn", {"units": 8})]) in calls
    assert [member["name"] for member in get_report(estimator)["members"]] == ["t0_dnn", "t1_dnn"]


def test_custom_strategy_prunes_members(make_estimator):
    class KeepNewestStrategy(ensemble.Strategy):
        def generate_ensemble_candidates(self, new, previous):
            return ensemble.GrowStrategy().generate_ensemble_candidates(new, previous[-1:])

    estimator = make_estimator(
        ensemble_strategies=[KeepNewestStrategy()], force_grow=True, max_iterations=3
    )
    names = [member["name"] for member in get_report(estimator.train(DATA))["members"]]
    assert names == ["t1_dnn", "t2_dnn"]


def test_evaluator_selects_by_custom_metric(make_estimator):
    def metric_fn(labels, predictions):
        return {"worst": np.abs(labels - predictions["predictions"]).max()}

    generator = subnetwork.SimpleGenerator([DnnBuilder("good"), DnnBuilder("idle", None)])
    evaluator = adagrow.Evaluator(lambda: DATA, "worst", "maximize")
    estimator = make_estimator(
        generator=generator, metric_fn=metric_fn, evaluator=evaluator, max_iterations=1
    )
    assert get_report(estimator.train(DATA))["members"][0]["name"] == "t0_idle"
    max_error = np.abs(estimator.load_model().predict(X) - Y).max()
    assert estimator.evaluate(DATA)["worst"] == pytest.approx(max_error, rel=1e-4)


def test_custom_head_and_subnetwork_losses_are_minimized(make_estimator, tmp_path):
    def compute_shifted_loss(labels, logits):
        return (logits - labels - 1) ** 2, 2 * (logits - labels - 1)

    head = adagrow.RegressionHead(loss_fn=compute_shifted_loss)
    estimator = make_estimator(head, steps=120, batch_size=32).train(DATA, steps=120)
    assert np.mean(estimator.load_model().predict(X) - Y) == pytest.approx(1, abs=0.25)

    def compute_zero_target_loss(logits):
        return np.mean(logits**2), 2 * logits / len(logits)

    generator = subnetwork.SimpleGenerator(
        [DnnBuilder(train_op=optimizers.Adam(0.05).minimize(compute_zero_target_loss))]
    )
    estimator = make_estimator(generator=generator, steps=100, model_dir=tmp_path / "b").train(
        DATA, steps=100
    )
    np.testing.assert_allclose(estimator.load_model().predict(X), Y.mean(), atol=0.2)


def test_multi_head_trains_every_head(make_estimator):
    classes = np.digitize(Y, [3, 5])
    heads = [
        adagrow.MultiClassHead(3, name="size"),
        adagrow.BinaryClassHead(label_vocabulary=["low", "high"], name="side"),
        adagrow.MultiLabelHead(3, name="signs"),
        adagrow.RegressionHead(2, name="pair"),
    ]
    labels = {
        "size": classes,
        "side": np.where(Y > 4, "high", "low"),
        "signs": X > 0,
        "pair": X[:, :2],
    }
    estimator = make_estimator(adagrow.MultiHead(heads, [1, 2, 1, 1]), steps=150).train(
        (X, labels), steps=150
    )
    predicted = estimator.load_model().predict(X)
    for name in ("size", "side", "signs"):
        assert np.mean(predicted[name] == labels[name]) > 0.85
    assert metrics.r2_score(labels["pair"], predicted["pair"]) > 0.85


def test_auto_ensemble_selects_from_pool_and_simple_dnn_replays_indices(make_estimator, tmp_path):
    pool = {
        "linear": adagrow.LinearEstimator(optimizers.Adam(0.1)),
        "bagged": adagrow.AutoEnsembleSubestimator(adagrow.DNNEstimator([4]), lambda: (X, -Y)),
        "own": lambda config: adagrow.AutoEnsembleSubestimator(DnnBuilder(), prediction_only=True),
    }
    head = adagrow.RegressionHead()
    estimator = adagrow.AutoEnsembleEstimator(head, pool, 80, model_dir=tmp_path / "pool")
    model_report = get_report(estimator.train(DATA, steps=80))
    subnetwork_names = [entry["name"] for entry in model_report["iterations"][0]["subnetworks"]]
    assert subnetwork_names == ["t0_bagged", "t0_linear", "t0_own"]
    assert model_report["members"][0]["name"] == "t0_linear"

    ensembler = ensemble.ComplexityRegularizedEnsembler(mixture_weight_type="vector")
    options = {"replay_config": adagrow.replay.Config([1, 2]), "ensemblers": [ensembler]}
    options["experimental_placement_strategy"] = adagrow.distributed.RoundRobinStrategy()
    estimator = make_estimator(generator=adagrow.simple_dnn.Generator(), **options).train(
        DATA, steps=100
    )
    names = [member["name"] for member in get_report(estimator)["members"]]
    assert names == ["t0_1_layer_dnn", "t1_2_layer_dnn"]


def test_automatic_search_trains_on_files(make_estimator, tmp_path):
    data = write_csv(pd.DataFrame(X, columns=list("abc")).assign(y=Y), tmp_path / "data.csv")
    options = {"preset": "fast", "max_iterations": 1, "folds": 2, "learners": ["boosting"]}
    estimator = make_estimator(adagrow.Head(label="y"), "automatic", None, **options).train(data)
    assert estimator.evaluate(data)["r2"] > 0.8


class FactorizationMachine(DnnBuilder):
    def build_subnetwork(self, features, logits_dimension):
        vectors = layers.embeddings(features, 4)
        hidden = layers.concat([vectors, layers.pairs(vectors)])
        experts = [layers.dense(layers.multiply(hidden, hidden), 1), layers.dense(hidden, 1)]
        logits = layers.gate(layers.dense(hidden, 2), experts) + layers.wide(features, 1)
        return adagrow.Subnetwork(hidden, logits, 1)


def test_feature_columns_feed_generators_and_builders(make_estimator):
    columns = adagrow.feature_column
    sign = columns.bucketized_column(columns.numeric_column("x"), [0])
    kind = columns.categorical_column_with_vocabulary_list("kind", ["p", "q"])
    features = {"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "p", "q")}
    data = (features, (X[:, 0] > 0) ^ (X[:, 1] > 0))  # XOR: no additive model fits.
    crossed = [columns.indicator_column(columns.crossed_column([sign, kind], 100))]
    linear = adagrow.simple_dnn.Generator(crossed, optimizers.Adam(0.1))
    estimator = make_estimator(
        adagrow.BinaryClassHead(), linear, replay_config=adagrow.replay.Config([0])
    )
    assert estimator.train(data, steps=50).evaluate(data)["accuracy"] == 1

    generator = subnetwork.SimpleGenerator([FactorizationMachine()])
    estimator = make_estimator(
        adagrow.BinaryClassHead(), generator, feature_columns=[sign, kind], overwrite=True
    )
    assert estimator.train(data, steps=50).evaluate(data)["accuracy"] == 1


def test_streamed_training_continues_on_new_files(make_estimator, tmp_path):
    table = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    files = [write_csv(table[:128], tmp_path / "a.csv"), write_csv(table[128:], tmp_path / "b.csv")]
    head, options = adagrow.RegressionHead(label="y"), {"stream": True, "batch_size": 8}
    first = get_report(make_estimator(head, **options).train(files[0]))
    estimator = make_estimator(head, continue_=True, **options).train(files[1])
    assert get_report(estimator)["global_step"] > first["global_step"]
    model = estimator.load_model()
    assert model.evaluate(files)["rmse"] == pytest.approx(model.evaluate(table)["rmse"], 1e-4)


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda make_estimator: adagrow.Estimator(adagrow.RegressionHead(), None, 10),
        lambda make_estimator: make_estimator(steps=0),
        lambda make_estimator: make_estimator(metric_fn=lambda logits: {}),
        lambda make_estimator: make_estimator(
            ensemblers=[ensemble.MeanEnsembler()], adanet_lambda=0.1
        ),
        lambda make_estimator: make_estimator().train(DATA, steps=1, max_steps=1),
        lambda make_estimator: make_estimator().train((X, Y[1:]), steps=1),
        lambda make_estimator: make_estimator().evaluate(DATA),
        lambda make_estimator: make_estimator(
            generator=subnetwork.SimpleGenerator([DnnBuilder(), DnnBuilder()])
        ).train(DATA, steps=1),
        lambda make_estimator: adagrow.AutoEnsembleEstimator(adagrow.RegressionHead(), [3], 10),
        lambda make_estimator: adagrow.Subnetwork({}, object(), 1),
        lambda make_estimator: subnetwork.Report(hparams={"units": [1]}),
        lambda make_estimator: adagrow.Evaluator(objective="most"),
        lambda make_estimator: adagrow.MultiClassHead(2),
        lambda make_estimator: adagrow.EvalSpec(DATA, exporters=[adagrow.FinalExporter()] * 2),
        lambda make_estimator: early_stopping.make_early_stopping_hook(None, bool, 1, 1),
        lambda make_estimator: early_stopping.custom_early_stop_hook(None, None, "os.abort"),
        lambda make_estimator: early_stopping.deadline_stop_hook(None, "tomorrow"),
    ],
)
def test_invalid_arguments_raise_input_error(make_estimator, invalid_call):
    with pytest.raises(adagrow.InputError):
        invalid_call(make_estimator)


def test_every_file_is_read_with_training_separator(make_estimator, tmp_path):
    rows = pd.DataFrame(X, columns=[*"abc"]).assign(y=Y)
    file = write_csv(rows, tmp_path / "rows.csv", sep="~")
    head, evaluator = adagrow.RegressionHead(label="y"), adagrow.Evaluator(file)
    make_estimator(head, separator="~", evaluator=evaluator, max_iterations=1).train(file)
    reloaded = make_estimator(head)
    predictions = next(reloaded.predict(file, yield_single_examples=False))["predictions"]
    expected = metrics.mean_squared_error(Y, predictions) ** 0.5
    assert reloaded.evaluate(file)["rmse"] == pytest.approx(expected, rel=1e-4)
    assert expected < Y.std() / 2
