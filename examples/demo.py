"""Train on a real data set, and evaluate the model on a held-out test set.

    demo.py EXECUTABLE OUTPUT_DIRECTORY

The data is scikit-learn's copy of the UCI set of handwritten digits (E. Alpaydin and C. Kaynak,
1998): 1,797 images of 8 by 8 pixels.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


def run_command(*command: str | Path, capture: bool = False) -> str:
    print(f"\n$ {shlex.join(map(str, command))}", flush=True)
    stdout = subprocess.PIPE if capture else None
    return subprocess.run(command, check=True, text=True, stdout=stdout).stdout


def main(executable: Path, output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    train_file, test_file, model_dir = (
        output_directory / "train.csv",
        output_directory / "test.csv",
        output_directory / "model",
    )
    digits = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
    train_rows, test_rows = train_test_split(
        digits, test_size=0.2, random_state=0, stratify=digits["digit"]
    )
    train_rows.to_csv(train_file, index=False)
    test_rows.to_csv(test_file, index=False)

    run_command(
        executable, "train", train_file, "--label", "digit", "--model-dir", model_dir, "--overwrite"
    )
    metrics = json.loads(
        run_command(executable, "evaluate", model_dir, test_file, "--json", capture=True)
    )
    print(
        f"Held-out score on {len(test_rows)} handwritten digits: "
        f"accuracy {metrics['accuracy']:.3f}, log loss {metrics['average_loss']:.3f}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
