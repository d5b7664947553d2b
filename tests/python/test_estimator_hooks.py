"""Hooks, early stopping, exporters and exceptions in callbacks."""

import signal
import time
import traceback
from pathlib import Path

import estimator_helpers
import pytest
from conftest import read_all_files
from estimator_helpers import DATA, DnnBuilder, get_report

import adagrow
from adagrow import early_stopping, optimizers, subnetwork

make_estimator = estimator_helpers.make_estimator


def test_hooks_run_in_order_and_can_request_stop(make_estimator):
    calls = []

    class Hook(adagrow.SessionRunHook):
        def begin(self):
            calls.append("begin")

        def before_run(self, run_context):
            return adagrow.SessionRunArgs({"step": "global_step"})

        def after_run(self, run_context, run_values):
            calls.append(run_values.results["step"])
            if run_context.global_step == 3:
                run_context.request_stop("enough")

        def end(self):
            calls.append("end")

    class Listener(adagrow.CheckpointSaverListener):
        def after_save(self, session, global_step_value):
            saved_steps.append(global_step_value)

    saved_steps = []
    estimator = make_estimator().train(DATA, hooks=[Hook()], saving_listeners=[Listener()])
    assert calls == ["begin", 1, 2, 3, "end"]
    assert saved_steps == [0, 3]
    assert get_report(estimator)["stop_reason"].startswith("Hook: enough")


def make_stop_file_hooks(estimator):
    def create_stop_file():
        Path(estimator.model_dir, early_stopping.OSS_STOP_SIGNAL).touch()

    return [
        early_stopping.make_early_stopping_hook(estimator, create_stop_file, run_every_steps=1),
        early_stopping.oss_stop_hook(estimator, run_every_steps=1),
    ]


@pytest.mark.parametrize(
    ("make_hooks", "steps"),
    [
        (lambda e: [early_stopping.stop_if_higher_hook(e, "loss", -1, min_steps=25)], [30]),
        (lambda e: [early_stopping.stop_if_lower_hook(e, "loss", 1e9)], [10]),
        (lambda e: [early_stopping.stop_if_no_increase_hook(e, "label/mean", 20)], [30]),
        (lambda e: [early_stopping.stop_if_no_decrease_hook(e, "label/mean", 30)], [40]),
        (
            lambda e: [
                early_stopping.custom_early_stop_hook(e, None, lambda h, p: len(h) >= int(p), "2")
            ],
            [20],
        ),
        (lambda e: [early_stopping.deadline_stop_hook(e, time.time() - 5)], [0, 1]),
        (make_stop_file_hooks, [1, 2]),
    ],
)
def test_early_stopping_hooks_stop_at_expected_step(make_estimator, make_hooks, steps):
    estimator = make_estimator(config=adagrow.RunConfig(save_checkpoints_steps=10))
    train_spec = adagrow.TrainSpec(DATA, max_steps=100, hooks=make_hooks(estimator))
    adagrow.train_and_evaluate(estimator, train_spec, adagrow.EvalSpec(DATA, throttle_secs=0))
    assert get_report(estimator)["global_step"] in steps


def test_exporters_export_expected_steps(make_estimator):
    calls = []

    class CustomExporter(adagrow.Exporter):
        name = "own"

        def export(self, estimator, export_path, checkpoint_path, eval_result, is_the_final_export):
            calls.append(is_the_final_export)
            return estimator.export_saved_model(export_path, checkpoint_path=checkpoint_path)

    best_exporter = adagrow.BestExporter(compare_fn=lambda best, current: False)
    exporters = [CustomExporter(), best_exporter, adagrow.LatestExporter(), adagrow.FinalExporter()]
    _, exports = adagrow.train_and_evaluate(
        make_estimator(config=adagrow.RunConfig(save_checkpoints_steps=10)),
        adagrow.TrainSpec(DATA, max_steps=20),
        adagrow.EvalSpec(DATA, exporters=exporters, throttle_secs=0),
    )
    assert calls == [False, False, True]
    assert [adagrow.inspect(path)["global_step"] for path in exports] == [20, 10, 20, 20]


class CallbackError(Exception):
    pass


def raise_callback_error(logits=None):
    raise CallbackError


class FailingHook(adagrow.SessionRunHook):
    def after_run(self):
        raise_callback_error()


class FailingBuilder(DnnBuilder):
    def build_subnetwork(self):
        raise_callback_error()


@pytest.mark.parametrize(
    ("builder", "hooks", "options"),
    [
        (DnnBuilder(), [FailingHook()], {}),
        (FailingBuilder(), [], {}),
        (DnnBuilder(train_op=optimizers.SGD().minimize(raise_callback_error)), [], {}),
        (
            DnnBuilder(train_op=optimizers.SGD().minimize(raise_callback_error)),
            [],
            {"folds": 2, "steps": None},
        ),
    ],
)
def test_callback_exception_keeps_its_traceback(make_estimator, builder, hooks, options):
    estimator = make_estimator(generator=subnetwork.SimpleGenerator([builder]), **options)
    with pytest.raises(CallbackError) as exception_info:
        estimator.train(DATA, hooks=hooks, steps=5)
    assert (
        traceback.extract_tb(exception_info.value.__traceback__)[-1].name == "raise_callback_error"
    )


def test_interrupted_overwrite_keeps_model_and_listeners_see_new_run(make_estimator):
    make_estimator().train(DATA, steps=7)
    estimator, steps = make_estimator(overwrite=True), []

    class Listener(adagrow.CheckpointSaverListener):
        def after_save(self, session, global_step_value):
            if global_step_value == 50:
                steps.append(estimator.evaluate(DATA)["global_step"])
                steps.append(estimator.load_model().report["global_step"])
                steps.append(adagrow.load(estimator.model_dir).report["global_step"])
                signal.raise_signal(signal.SIGINT)

    with (
        pytest.warns(UserWarning, match="the previous model is still in use"),
        pytest.raises(KeyboardInterrupt),
    ):
        estimator.train(DATA, steps=100_000, saving_listeners=[Listener()])
    assert steps[:3] == [50, 50, 7]
    assert estimator.evaluate(DATA)["global_step"] == 7
    assert get_report(make_estimator().train(DATA, steps=1))["global_step"] > 50


def test_overwrite_that_trains_nothing_changes_nothing(make_estimator):
    class StopAtStart(adagrow.SessionRunHook):
        def after_create_session(self, session, coord):
            coord.request_stop()

    model_dir = Path(make_estimator().train(DATA, steps=7).model_dir)
    before = read_all_files(model_dir)
    with pytest.warns(UserWarning, match="stopped before it had trained a model"):
        make_estimator(overwrite=True).train(DATA, hooks=[StopAtStart()])
    assert read_all_files(model_dir) == before
