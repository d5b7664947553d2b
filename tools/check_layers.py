"""Checks that each directory under src/ depends only on the directories before it in LAYERS.

A public header belongs to the first layer that may include it, as LAYERS lists.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Each layer in dependency order, with the headers under include/adagrow that it implements.
LAYERS = {
    "support": "choices config_error error limits matrix scalar",
    "kernels": "labels",
    "table": "table",
    "readers": "table_reader",
    "heads": "diagnostics head tensor",
    "events": "events hooks",
    "runtime": "devices early_stopping exporters patience run_config runtime_options",
    "options": "adanet_options options stream_options",
    "dataset": "examples problem",
    "nn": "layer network optimizer snapshot sparse_gradient train_op",
    "trees": "fitter",
    "features": "",
    "ensemble": "ensemble ensembler estimator_spec member report strategy",
    "inference": "",
    "explain": "explanation",
    "search": "evaluator generator iteration search subnetwork",
    "search_spaces": "recommenders search_spaces",
    "stream": "",
    "model": "evaluate model predict_files predictions",
    "storage": "",
    "cluster": "",
    "estimator": "estimator train",
    "distill": "distill",
    "onnx": "onnx",
    "html_report": "html_report",
    "server": "adagrow server",
}
PUBLIC_HEADERS = {
    f"adagrow/{name}.h": layer for layer, names in LAYERS.items() for name in names.split()
}
INCLUDE = re.compile(r'^#include ["<]([\w/-]+\.h)[">]', re.MULTILINE)
# TrainOptions has every setting of a run. Other layers take only the settings that they use.
TRAIN_OPTIONS_HEADERS = {"adagrow/options.h", "options/option_schema.h"}
TRAIN_OPTIONS_LAYERS = {"options", "estimator", "distill", "server"}


def get_layer(include_path: str) -> str | None:
    """Returns the layer of a file, named as in an #include; None for another library's."""
    directory = include_path.split("/")[0]
    return directory if directory in LAYERS else PUBLIC_HEADERS.get(include_path)


def find_violations(root: Path) -> list[str]:
    """Returns one message for each misplaced file and each forbidden #include under `root`."""
    rank = {layer: index for index, layer in enumerate(LAYERS)}
    violations = []
    for include_root in (root / "src", root / "include"):
        for file in sorted([*include_root.rglob("*.h"), *include_root.rglob("*.cc")]):
            name = file.relative_to(root)
            layer = get_layer(file.relative_to(include_root).as_posix())
            if layer is None:
                violations.append(f"{name} belongs to no layer; add it to LAYERS")
                continue
            for header in INCLUDE.findall(file.read_text()):
                header_layer = get_layer(header)
                if header_layer is None:
                    continue
                if rank[header_layer] > rank[layer]:
                    reason = f"of the later layer {header_layer}"
                elif header in TRAIN_OPTIONS_HEADERS and layer not in TRAIN_OPTIONS_LAYERS:
                    reason = "which exposes TrainOptions"
                elif include_root.name == "include" and header not in PUBLIC_HEADERS:
                    reason = "which is private"
                else:
                    continue
                violations.append(f"{name} (layer {layer}) includes {header}, {reason}")
    return violations


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(ROOT)) or None)
