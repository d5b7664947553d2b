"""Measure --stream on the synthetic click log of clicks.py, and print one JSON line.

    stream.py BIN_DIR speed [PYTHON]   single-threaded DeepFM, compared with PyTorch in PYTHON
    stream.py BIN_DIR ensemble         the default search, and each of its builders alone
    stream.py BIN_DIR memory           peak memory at 1 and at 10 million rows
    stream.py BIN_DIR large            5 copies of 10 million rows; 5.3 million embedding rows

The click logs (0.8 GB) are cached in BIN_DIR/../clicks.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from clicks import make_clicks, write_clicks
from commands import measure_resource_usage, run_command

MILLION = 1_000_000
DEEPFM = "--builders deepfm --hidden-units 256,128,64 --embedding-width 16 --embedding none"
DEEPFM += " --hash-buckets 200000 --optimizer adagrad --batch-size 1024"

Measurements = dict[str, Any]


class StreamBenchmark:
    def __init__(self, bin_directory: Path) -> None:
        self.executable = bin_directory / "adagrow"
        self.log_directory = bin_directory.parent / "clicks"
        self.test_file = self.log_directory / "test.parquet"
        if not self.test_file.exists():
            self.log_directory.mkdir(exist_ok=True)
            pq.write_table(make_clicks(200_000, seed=MILLION), self.test_file)

    def run_json_command(self, *arguments: str | Path) -> Measurements:
        return dict(json.loads(run_command(self.executable, *arguments, "--json")))

    def measure_training(self, row_count: int, options: str, copy_count: int = 1) -> Measurements:
        """Measures the entire process, including reading, validation and saving."""
        files = copy_count * write_clicks(self.log_directory, row_count)
        with tempfile.TemporaryDirectory() as model:
            command = ["train", *files, "--label", "click", "--stream", "--model-dir", model]
            seconds, megabytes = measure_resource_usage(self.executable, *command, *options.split())
            report = self.run_json_command("inspect", model)
            scores = self.run_json_command("evaluate", model, self.test_file)
        return {
            "rows": report["rows"],
            "cpu_us_per_row": round(seconds / (copy_count * row_count) * 1e6, 2),
            "peak_mb": round(megabytes),
            "embedding_rows": report["iterations"][0]["subnetworks"][0]["hparams"][
                "embedding_rows"
            ],
            "members": len(report["members"]),
            "auc": round(scores["auc"], 5),
            "log_loss": round(scores["average_loss"], 5),
        }

    def measure_speed(self, python: str | None = None) -> Measurements:
        row_count = 4 * MILLION
        valid = self.log_directory / "valid.parquet"  # Avoids a holdout, so both train on all rows.
        pq.write_table(make_clicks(20_000, seed=MILLION + 1), valid)
        measurements = {
            "adagrow": self.measure_training(row_count, f"{DEEPFM} --threads 1 --valid {valid}")
        }
        if python:
            pytorch_script = Path(__file__).with_name("stream_pytorch.py")
            output = run_command(
                python, pytorch_script, self.test_file, *write_clicks(self.log_directory, row_count)
            )
            measurements["pytorch"] = json.loads(output)
        return measurements

    def measure_ensemble(self) -> Measurements:
        options = {name: f"--builders {name}" for name in ("wide_deep", "deepfm", "dcnv2", "mmoe")}
        return {
            name: self.measure_training(MILLION, flags)
            for name, flags in {"ensemble": "", **options}.items()
        }

    def measure_memory(self) -> Measurements:
        small, large = (
            self.measure_training(millions * MILLION, "--preset fast") for millions in (1, 10)
        )
        return {
            "small": small,
            "large": large,
            "ratio": round(large["peak_mb"] / small["peak_mb"], 3),
        }

    def measure_large(self) -> Measurements:
        measurements = self.measure_training(10 * MILLION, DEEPFM, copy_count=5)
        del measurements["auc"], measurements["log_loss"]  # The model overfits the repeated rows.
        return measurements


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[2] not in ("speed", "ensemble", "memory", "large"):
        sys.exit(__doc__)
    measure = getattr(StreamBenchmark(Path(sys.argv[1])), f"measure_{sys.argv[2]}")
    print(json.dumps(measure(*sys.argv[3:])))
