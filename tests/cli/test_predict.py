"""`adagrow predict`: key columns, streamed input and files of many chunks."""

import io
import itertools
import select
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import (
    BIN,
    COMMAND_TIMEOUT_SECONDS,
    QUICK_OPTIONS,
    run_adagrow,
    run_expecting_input_error,
    run_predict,
    run_train,
    start_process,
    wait_until,
    write_csv,
)


def test_key_columns_are_copied_verbatim_with_formulas_escaped(model, customers, tmp_path):
    keys = ["007", "a,b", 'say "hi"', "=1+1", "-5", "", "12345678901234567890"]
    data = write_csv(
        customers.head(len(keys)).assign(key=keys, prediction=1), tmp_path / "keyed.csv"
    )
    text = run_adagrow("predict", model, data, "--keys", "key,city").stdout
    output = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    assert list(output)[:3] == ["key", "city", "prediction"]
    assert list(output.key) == [key.replace("=", "'=") for key in keys]
    assert list(output.city) == list(customers.city.head(len(keys)))
    assert "no column 'kye'" in run_expecting_input_error("predict", model, data, "--keys", "kye")
    assert "two output columns named 'prediction'" in run_expecting_input_error(
        "predict", model, data, "--keys", "prediction"
    )


def test_predict_streams_output_and_interrupt_leaves_no_file(model, data, tmp_path):
    header, *rows = data.read_text().splitlines(keepends=True)
    output = tmp_path / "out" / "predictions.csv"
    output.parent.mkdir()
    command = [BIN / "adagrow", "predict", model, "/dev/stdin", "--output", output]
    batches = itertools.cycle(itertools.batched(rows, 20))
    with start_process(*command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:

        def write_batch_and_check_output():
            # A batch is smaller than PIPE_BUF, so writing it to a writable pipe cannot block.
            if select.select([], [child.stdin], [], 0.1)[1]:
                child.stdin.writelines(next(batches))
                child.stdin.flush()
            return any(file.stat().st_size for file in output.parent.iterdir())

        child.stdin.write(header)
        wait_until(write_batch_and_check_output, "predict writes output", interval_seconds=0)
        child.send_signal(signal.SIGTERM)
        assert "interrupted" in child.communicate("".join(rows), COMMAND_TIMEOUT_SECONDS)[1]
    assert list(output.parent.iterdir()) == []


def test_multi_chunk_file_is_parsed_consistently(customers, tmp_path):
    day_first = customers.assign(joined=customers.joined.dt.strftime("%d/%m/%Y"))
    model = run_train(
        write_csv(day_first, tmp_path / "customers.csv"),
        "churn",
        tmp_path / "model",
        *QUICK_OPTIONS,
    )
    expected = run_predict(model, tmp_path / "customers.csv")
    # Only the first rows disambiguate this file's date order, which is month first.
    ambiguous_rows = customers.index[customers.joined.dt.day <= 12]
    order = np.concatenate(
        [np.tile(customers.index.difference(ambiguous_rows), 300), np.tile(ambiguous_rows, 400)]
    )
    long_frame = customers.loc[order].assign(joined=lambda f: f.joined.dt.strftime("%m/%d/%Y"))
    actual = run_predict(
        model, write_csv(long_frame, tmp_path / "long.csv"), "--keys", "customer_id"
    )
    assert list(actual.pop("customer_id")) == list(long_frame.customer_id)
    pd.testing.assert_frame_equal(actual, expected.loc[order].reset_index(drop=True))

    output = tmp_path / "kept.csv"
    output.write_text("kept")
    reversed_file = write_csv(long_frame.iloc[::-1], tmp_path / "late.csv")
    assert "--date-order" in run_expecting_input_error(
        "predict", model, reversed_file, "--output", output
    )
    long_frame = long_frame.astype({"age": object})
    long_frame.iloc[-1, 1] = "old"
    message = run_expecting_input_error(
        "predict", model, write_csv(long_frame, tmp_path / "long.csv"), "--output", output
    )
    assert f"row {len(long_frame)}, column 'age'" in message
    assert output.read_text() == "kept"


def test_trailing_rows_of_missing_values_get_predictions(model, customers, tmp_path):
    frame = customers[:2].reindex(range(6))
    frame.to_parquet(tmp_path / "a.parquet")
    actual = run_predict(model, write_csv(frame, tmp_path / "a.csv"))
    assert len(actual) == len(frame)
    assert "rows 3 to 6 have no values" in run_adagrow("predict", model, tmp_path / "a.csv").stderr
    pd.testing.assert_frame_equal(actual, run_predict(model, tmp_path / "a.parquet"))


@pytest.mark.parametrize(("mode", "output"), [("a", "/dev/fd/1"), ("w", "/dev/stdout")])
def test_output_to_a_descriptor_keeps_other_content(mode, output, model, data, tmp_path):
    command = [BIN / "adagrow", "predict", model, data, "--output", output]
    with (log := tmp_path / "log").open(mode) as file:
        print("before", file=file, flush=True)
        subprocess.run(command, stdout=file, check=True, timeout=COMMAND_TIMEOUT_SECONDS)
        print("after", file=file)
    assert log.read_text() == f"before\n{run_adagrow('predict', model, data).stdout}after\n"
