"""Compare prediction latency with AutoGluon, CatBoost and LightGBM, and print one JSON line.

    predict.py BIN_DIR DATA LABEL --task TASK --peers PYTHON --cache DIR [--name NAME]

PYTHON is an interpreter that has autogluon.tabular and catboost. Each system's model is trained on
DATA once and cached as DIR/SYSTEM/NAME. Every system is then called from Python, in a separate
process and on one thread. Times are CPU microseconds per row:

    frame   one row in a DataFrame; the median over different rows
    plain   one row in the fastest input format that the system accepts: a list or a dict
    batch   up to 4,000 rows in one DataFrame; the minimum of up to five calls
"""

import argparse
import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any

from commands import run_command

PredictFn = Callable[[Any], object]

ADAGROW_SYSTEMS = ("adagrow", "distilled")
BASELINE_SYSTEMS = ("autogluon", "autogluon_best", "catboost")
# No stacking and a limit of four minutes, as in the published benchmarks.
AUTOGLUON_BEST_OPTIONS = {
    "presets": "best_quality",
    "time_limit": 240,
    "dynamic_stacking": False,
    "num_stack_levels": 0,
}
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"
)


def run_single_threaded(*command: object) -> str:
    return run_command(*command, env=os.environ | SINGLE_THREAD_ENVIRONMENT)


def load_adagrow(args: argparse.Namespace, path: Path) -> PredictFn:
    if not path.exists():
        executable = args.bin_directory / "adagrow"
        if args.system == "distilled":
            run_single_threaded(
                executable,
                "distill",
                args.cache / "adagrow" / args.name,
                args.data,
                "--model-dir",
                path,
            )
        else:
            options = ["--categorical", args.categorical] if args.categorical else []
            task = ["--label", args.label, "--task", args.task]
            run_single_threaded(
                executable, "train", args.data, *task, "--model-dir", path, *options
            )
    model = importlib.import_module("adagrow").load(path, threads=1)
    predict: PredictFn = model.predict if args.task == "regression" else model.predict_proba
    return predict


def load_autogluon(args: argparse.Namespace, path: Path, table: Any) -> PredictFn:  # noqa: ANN401
    model_class = importlib.import_module("autogluon.tabular").TabularPredictor
    if not path.exists():
        metric = "rmse" if args.task == "regression" else "log_loss"
        predictor = model_class(
            args.label, problem_type=args.task, eval_metric=metric, path=path, verbosity=0
        )
        predictor.fit(
            table,
            num_cpus=1,
            num_gpus=0,
            **(AUTOGLUON_BEST_OPTIONS if args.system == "autogluon_best" else {}),
        )
    model = model_class.load(path, verbosity=0)
    model.persist()  # Otherwise each call reads the models from disk.
    predict: PredictFn = model.predict if args.task == "regression" else model.predict_proba
    return predict


def load_catboost(args: argparse.Namespace, path: Path, table: Any) -> PredictFn:  # noqa: ANN401
    catboost = importlib.import_module("catboost")
    model_class = (
        catboost.CatBoostRegressor if args.task == "regression" else catboost.CatBoostClassifier
    )
    model = model_class(thread_count=1, verbose=False, allow_writing_files=False)
    if not path.exists():
        x, y = table.drop(columns=args.label), table[args.label]
        validation_index = x.sample(frac=0.1, random_state=0).index
        categorical_columns = list(x.select_dtypes(exclude="number"))
        model.fit(
            x.drop(validation_index),
            y.drop(validation_index),
            cat_features=categorical_columns,
            eval_set=(x.loc[validation_index], y[validation_index]),
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        model.save_model(str(path))
    model.load_model(str(path))
    predict = model.predict if args.task == "regression" else model.predict_proba
    return lambda rows: predict(rows, thread_count=1)


def measure_microseconds(predict: PredictFn, inputs: Iterable[object]) -> list[float]:
    """Returns the CPU time of each call. Stops after about one second in total."""
    times: list[float] = []
    for rows in inputs:
        start_time = time.process_time()
        predict(rows)
        times.append(1e6 * (time.process_time() - start_time))
        if sum(times) > 1e6 and len(times) > 1:
            break
    return times


def time_system(args: argparse.Namespace) -> dict[str, float]:
    dtypes = dict.fromkeys(filter(None, args.categorical.split(",")), object)
    read_csv = importlib.import_module("pandas").read_csv
    table = read_csv(args.data, dtype=dtypes, keep_default_na=False, na_values=[""])
    path = args.cache / args.system / args.name
    if args.system == "catboost":  # CatBoost rejects missing categorical values.
        table = table.fillna(dict.fromkeys(table.select_dtypes(exclude="number"), ""))
        predict = load_catboost(args, path, table)
    else:
        predict = (
            load_adagrow(args, path)
            if args.system in ADAGROW_SYSTEMS
            else load_autogluon(args, path, table)
        )
    rows = table.drop(columns=args.label).head(4000)
    predict(rows.head(2))
    single_rows = [rows.iloc[[i]].copy() for i in range(min(300, len(rows)))]
    times = {
        "frame": median(measure_microseconds(predict, single_rows)),
        "batch": min(measure_microseconds(predict, 5 * [rows])) / len(rows),
    }
    records = rows.head(300).to_dict("records")
    if args.system == "catboost":
        times["plain"] = median(measure_microseconds(predict, [list(r.values()) for r in records]))
    elif args.system in ADAGROW_SYSTEMS:
        times["plain"] = median(measure_microseconds(predict, records))
    return {input_format: round(value, 2) for input_format, value in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("bin_directory", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("label")
    parser.add_argument("--task", required=True, choices=["binary", "multiclass", "regression"])
    parser.add_argument("--categorical", default="", metavar="A,B")
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--cache", required=True, type=Path, metavar="DIR")
    parser.add_argument("--name", help="the model's name in the cache; by default LABEL")
    parser.add_argument(
        "--system",
        choices=ADAGROW_SYSTEMS + BASELINE_SYSTEMS,
        help="time only this system, in the current process",
    )
    args = parser.parse_args()
    args.name = args.name or args.label
    if args.system:
        print(json.dumps(time_system(args)))
        return
    times = {}
    for system in ADAGROW_SYSTEMS + BASELINE_SYSTEMS:
        python = sys.executable if system in ADAGROW_SYSTEMS else args.peers
        output = run_single_threaded(python, __file__, *sys.argv[1:], "--system", system)
        times[system] = json.loads(output.splitlines()[-1])

    def compute_speedup(system: str, baseline: str, input_format: str) -> float:
        return round(float(times[baseline][input_format] / times[system][input_format]), 1)

    ratios = {
        "one_row_against_autogluon": compute_speedup("adagrow", "autogluon", "frame"),
        "batch_against_autogluon_best": compute_speedup("adagrow", "autogluon_best", "batch"),
        "distilled_frame_against_catboost": compute_speedup("distilled", "catboost", "frame"),
        "distilled_plain_against_catboost": compute_speedup("distilled", "catboost", "plain"),
    }
    trees = json.loads(
        run_single_threaded(
            args.bin_directory / "bench_trees", args.cache / "adagrow" / args.name, args.data
        )
    )
    print(json.dumps({"name": args.name, **times, "speedups": ratios, "trees": trees}))


if __name__ == "__main__":
    main()
