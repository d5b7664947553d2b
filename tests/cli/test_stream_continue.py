"""Incremental training with --stream --continue."""

from conftest import (
    read_model_files,
    run_adagrow,
    run_evaluate,
    run_expecting_input_error,
    run_inspect,
    run_train,
    write_csv,
)
from stream_helpers import DEEPFM_OPTIONS, SMALL_OPTIONS, make_click_log


def test_continue_learns_new_ids_without_forgetting_old_ids(tmp_path):
    (tmp_path / "days").mkdir()
    old_items_file, new_items_file = (
        write_csv(make_click_log(2000, 9, i), tmp_path / f"test{i}.csv") for i in (0, 1000)
    )
    write_csv(make_click_log(6000, 0), tmp_path / "days" / "1.csv")
    days, model = tmp_path / "days" / "*.csv", tmp_path / "m"
    run_train(days, "click", model, *SMALL_OPTIONS, "--epochs", 3)
    before = run_evaluate(model, old_items_file)["auc"], run_evaluate(model, new_items_file)["auc"]
    write_csv(make_click_log(6000, 1, 1000), tmp_path / "days" / "2.csv")
    arguments = ("train", days, "--label", "click", "--model-dir", model)
    assert "--continue" in run_expecting_input_error(*arguments, *SMALL_OPTIONS, "--epochs", 3)
    for immutable_option in (
        ("--embedding-width", 5),
        ("--decision-threshold", 0.3),
        ("--missing-values", 9),
    ):
        assert f"{immutable_option[0]} was" in run_expecting_input_error(
            *arguments, "--stream", "--continue", *immutable_option
        )

    continue_arguments = (*arguments, "--stream", "--continue", "--epochs", 3)
    assert (
        "skipped 1 file that the model was already trained on"
        in run_adagrow(*continue_arguments, "--steps", 30).stderr
    )
    run_adagrow(*continue_arguments)
    assert before[1] < 0.75
    assert run_evaluate(model, new_items_file)["auc"] > before[0] - 0.03
    assert run_evaluate(model, old_items_file)["auc"] > before[0] - 0.03
    assert len(list(model.glob("eval_until_*"))) == 1
    report = run_inspect(model)
    assert (report["rows"], len(report["iterations"])) == (12_000, 2)
    final_files = read_model_files(model)
    run_adagrow(*continue_arguments)
    assert read_model_files(model) == final_files


def test_continue_honors_explicit_patience(tmp_path):
    days = [write_csv(make_click_log(2000, day), tmp_path / f"{day}.csv") for day in (0, 1)]
    model = run_train(days[0], "click", tmp_path / "m", *DEEPFM_OPTIONS)
    patience_options = ("--patience-iteration", 4, "--patience-min-gain", 1)
    run_train(
        days[1],
        "click",
        model,
        *DEEPFM_OPTIONS,
        "--continue",
        *patience_options,
        "--patience-check-every-steps",
        2,
    )
    (new_subnetwork,) = run_inspect(model)["iterations"][1]["subnetworks"]
    assert new_subnetwork["end_reason"].startswith("patience.iteration")
    assert new_subnetwork["steps"] == 2 + 4


def test_continue_discards_best_checkpoints_scored_on_earlier_data(tmp_path):
    def get_checkpoint_steps():
        return sorted(int(file.stem.split("-")[1]) for file in model.glob("model.ckpt-*.json"))

    options = (*DEEPFM_OPTIONS, "--keep-checkpoint-max", 1, "--keep-best-checkpoints", 2)
    options += ("--save-checkpoints-steps", 10)
    separable_log = make_click_log(2000, 0).assign(
        click=lambda frame: (frame["price"] > 0).astype(int)
    )
    model = run_train(
        write_csv(separable_log, tmp_path / "0.csv"), "click", tmp_path / "m", *options
    )
    before = get_checkpoint_steps()
    run_train(
        write_csv(make_click_log(2000, 1), tmp_path / "1.csv"),
        "click",
        model,
        *options,
        "--continue",
    )
    assert before[0] < before[-1] <= get_checkpoint_steps()[0]


def test_continue_warns_of_a_column_that_it_cannot_add(tmp_path):
    first_day, second_day = make_click_log(500, 0), make_click_log(500, 1)
    first_file = write_csv(first_day.assign(discount=0), tmp_path / "1.csv")
    second_file = write_csv(second_day.assign(discount=second_day.price / 2), tmp_path / "2.csv")
    model = run_train(first_file, "click", tmp_path / "m", *DEEPFM_OPTIONS)
    arguments = ("train", second_file, "--label", "click", "--model-dir", model, *DEEPFM_OPTIONS)
    assert "so it ignores 'discount'" in run_adagrow(*arguments, "--continue").stderr
