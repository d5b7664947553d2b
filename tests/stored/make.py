"""Stores a small model of each kind, for every later release to open.

    ./dev exec python tests/stored/make.py [PROGRAM]

PROGRAM is the adagrow executable that writes them, by default this build. The script adds the
suites that the directory of its format version lacks. Run it before a release.
A released version's files never change.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).resolve().parent
DEFAULT_PROGRAM = HERE.parents[1] / "build" / "bin" / "adagrow"

CLASSIC = """
max_iterations = 2
missing_values = [-1]
ignore = ["remark", "tier"]
adanet = { max_iteration_steps = 10, force_grow = true }
ensembler = [{ optimizer = "adam", mixture_weight_type = "matrix", use_bias = true }]
head = [{ label = ["churn"] }, { label = ["spend"], quantiles = [0.1, 0.9] }]
candidate = [
  { hidden_units = [4, 3], embedding = "periodic", use_last_layer = true },
  { hidden_units = [4], embedding = "piecewise-linear", dropout = 0.1 },
]
"""
POOL = """
label = "spend"
max_iterations = 1
ignore = ["remark", "churn", "tier"]
adanet = { max_iteration_steps = 10, ensemble_strategies = ["all"] }
ensembler = [{ kind = "mean" }]
candidate = [{ name = "linear" }, { model_dir = "distilled" }]
"""
STREAMING = """
label = "churn"
stream = true
max_iterations = 3
ignore = ["remark", "spend", "tier"]
adanet = { force_grow = true }
network = { batch_size = 32 }
streaming = { hidden_units = [4], embedding_width = 2, hash_buckets = 4 }
feature = [
  { kind = "bucketized", key = "age", boundaries = [30, 50] },
  { kind = "numeric", key = "income", normalizer = "log" },
  { kind = "vocabulary", key = "plan", vocabulary_list = ["basic", "plus"], num_oov_buckets = 2 },
  { kind = "hashed", key = "tags", separator = "|", hash_bucket_size = 8, dimension = 2 },
  { kind = "crossed", keys = ["age", "city"], hash_bucket_size = 8 },
]
"""
KFOLD = "--preset fast --folds 2 --width 4 --depth 1 --epochs 60"
SPEND = "train rows.csv --label spend --ignore remark,churn,tier"
# Each is followed by --model-dir. One that ends in --max-steps stops within an iteration.
COMMANDS = {
    "automatic": f"{SPEND} {KFOLD} --max-iterations 3 --force-grow",
    "forest": f"train rows.csv --label tier --ignore spend,churn {KFOLD} --learners forests"
    " --max-iterations 1",
    "distilled": "distill automatic new.csv --preset fast --width 4 --depth 1 --epochs 2",
    "classic": "train rows.csv --config classic.toml",
    "pool": "train rows.csv --config pool.toml",
    "streaming": "train rows.csv --config streaming.toml",
    "classic_checkpoint": "train rows.csv --config classic.toml --max-steps 15",
    "automatic_checkpoint": f"{SPEND} {KFOLD} --learners networks --max-iterations 1 --max-steps 3",
}

COLUMNS = "train rows.csv --missing-values -999 --ignore churn,spend_copy --label spend"
BOOSTING = "--preset fast --folds 2 --learners boosting --max-iterations 2 --force-grow"
# Each has a finished directory, and an unfinished one that stopped after the given global step.
COLUMN_TYPE_RUNS = {
    "all_families": (f"{COLUMNS} {KFOLD} --max-iterations 3 --force-grow", 7),
    "leakage": (f"train rows.csv --label spend --ignore churn,remark {BOOSTING}", 3),
    "time": (f"{COLUMNS} --time joined {BOOSTING}", 5),
    "group": (
        "train rows.csv --label churn --ignore spend,spend_copy --group store --metric f1 "
        + BOOSTING,
        3,
    ),
    "quantiles": (f"{COLUMNS} --quantiles 0.1,0.5,0.9 {KFOLD} --max-iterations 1", 3),
    "monotone": (f"{COLUMNS} --monotone income=+ {BOOSTING}", 3),
    "holdout": (
        f"{COLUMNS} --search-space simple_dnn --layer-size 2 --max-iteration-steps 10 --holdout 0.2"
        " --evaluator-input validation --patience-search 3 --max-iterations 2",
        15,
    ),
    "streamed": (
        f"{COLUMNS} --stream --preset fast --hidden-units 2 --embedding-width 2 --batch-size 32"
        " --epochs 4",
        6,
    ),
}
COLUMN_TYPE_COMMANDS = {
    **{name: command for name, (command, _) in COLUMN_TYPE_RUNS.items()},
    **{
        f"{name}_checkpoint": f"{command} --max-steps {step}"
        for name, (command, step) in COLUMN_TYPE_RUNS.items()
    },
}


def make_rows(count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    age = random.integers(18, 80, count)
    income = random.lognormal(8, 0.6, count).round()
    city = random.choice(["Lima", "Oslo", "Pune", "Zürich"], count)
    score = (
        np.sin(age / 8) + np.log(income / 3000) + (city == "Oslo") + random.normal(0, 0.6, count)
    )
    words = [
        "late",
        "parcel",
        "kind",
        "staff",
        "would",
        "order",
        "again",
        "never",
        "broken",
        "cheap",
        "quick",
        "refund",
    ]
    return pd.DataFrame(
        {
            "age": np.where(random.random(count) < 0.03, -1, age),
            "income": np.where(random.random(count) < 0.03, np.nan, income),
            "city": city,
            "plan": random.choice(["basic", "plus", "family"], count),
            "tags": random.choice(["new", "new|app", "app|mail", ""], count),
            "joined": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(random.integers(0, 700, count), "D"),
            "remark": [" ".join(random.choice(words, 4)) for _ in range(count)],
            "spend": (500 + 100 * score).round(1),
            "churn": np.where(score > 0.3, "yes", "no"),
            "tier": np.array(["bronze", "silver", "gold"])[np.digitize(score, [-0.2, 0.8])],
        }
    )


def make_rows_of_all_column_types(count: int) -> pd.DataFrame:
    """Adds a column for each inference rule that leaves a note or a setting in the model."""
    random = np.random.default_rng(1)
    rows = make_rows(count).drop(columns=["tags", "tier"])
    index = np.arange(count)
    return rows.assign(
        age=rows.age.replace(-1, -999),
        joined=rows.joined.dt.strftime("%d/%m/%Y"),
        weight=[f"{kilograms:.1f} kg" for kilograms in random.normal(70, 9, count)],
        visits=np.where(index % 40 == 7, "unknown", random.integers(0, 30, count).astype(str)),
        customer_id=index + 5000,
        token=[f"{value:012x}" for value in random.integers(0, 2**48, count)],
        country="PE",
        empty="",
        is_member=random.choice(["true", "false"], count),
        store=[f"s{number}" for number in random.integers(0, 12, count)],
        spend_copy=2 * rows.spend,
        spend=rows.spend.mask(index % 50 == 49),
    )


def write_suite(
    program: Path,
    directory: Path,
    rows: pd.DataFrame,
    commands: dict[str, str],
    configs: dict[str, str],
) -> None:
    """Writes the inputs, and each command's model directory and predictions, into `directory`."""

    def run_command(command: str) -> None:
        subprocess.run([program, *command.split()], cwd=directory, check=True, timeout=600)

    rows.to_csv(directory / "rows.csv", index=False)
    rows[:12].assign(city=[*rows.city[:11], "Bonn"]).to_csv(directory / "new.csv", index=False)
    for name, text in configs.items():
        (directory / f"{name}.toml").write_text(text.lstrip())
    (directory / "commands.json").write_text(json.dumps(commands, indent=2) + "\n")
    for name, command in commands.items():
        retention = " --keep-checkpoint-max 1 --keep-best-checkpoints 0"
        run_command(f"{command} --model-dir {name}{retention * command.startswith('train')}")
        run_command(f"predict {name} new.csv --output {name}.csv")
        # Event files are in TensorBoard's format, and their names contain the host name.
        for events in (directory / name).rglob("events.out.*"):
            events.unlink()


def main() -> None:
    program = Path(sys.argv[1]).resolve() if sys.argv[1:] else DEFAULT_PROGRAM
    configs = {"classic": CLASSIC, "pool": POOL, "streaming": STREAMING}
    suites = {
        ".": (make_rows(100), COMMANDS, configs),
        "column_types": (make_rows_of_all_column_types(200), COLUMN_TYPE_COMMANDS, {}),
    }
    for name, suite in suites.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_suite(program, Path(scratch), *suite)
            manifest = json.loads(next(Path(scratch).glob("*/adagrow.json")).read_text())
            destination = HERE / f"format_{manifest['version']}" / name
            if not destination.exists():
                shutil.copytree(scratch, destination)


if __name__ == "__main__":
    main()
