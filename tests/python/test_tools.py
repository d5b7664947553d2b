"""The development scripts under tools/."""

import runpy

from conftest import ROOT

find_violations = runpy.run_path(str(ROOT / "tools" / "check_layers.py"))["find_violations"]


def write_source_tree(root, includes_by_path):
    """Write a file of #include lines at each relative path, and return `root`."""
    for path, headers in includes_by_path.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("".join(f'#include "{header}"\n' for header in headers))
    return root


def test_layer_check_accepts_downward_and_external_includes(tmp_path):
    includes_by_path = {
        "include/adagrow/table.h": ["adagrow/error.h"],
        "src/table/table.cc": ["adagrow/table.h", "support/text.h", "fmt/format.h"],
        "src/estimator/train.cc": ["adagrow/options.h", "adagrow/model.h"],
    }
    assert find_violations(write_source_tree(tmp_path, includes_by_path)) == []


def test_layer_check_finds_upward_include_through_public_header(tmp_path):
    includes_by_path = {
        "src/table/table.cc": ["adagrow/model.h"],
        "include/adagrow/table.h": ["adagrow/head.h"],
    }
    assert find_violations(write_source_tree(tmp_path, includes_by_path)) == [
        "src/table/table.cc (layer table) includes adagrow/model.h, of the later layer model",
        "include/adagrow/table.h (layer table) includes adagrow/head.h, of the later layer heads",
    ]


def test_layer_check_finds_train_options_in_lower_layer(tmp_path):
    root = write_source_tree(tmp_path, {"src/nn/network.cc": ["adagrow/options.h"]})
    assert find_violations(root) == [
        "src/nn/network.cc (layer nn) includes adagrow/options.h, which exposes TrainOptions"
    ]


def test_layer_check_finds_private_include_and_file_without_layer(tmp_path):
    includes_by_path = {"src/misc/util.cc": [], "include/adagrow/table.h": ["support/text.h"]}
    assert find_violations(write_source_tree(tmp_path, includes_by_path)) == [
        "src/misc/util.cc belongs to no layer; add it to LAYERS",
        "include/adagrow/table.h (layer table) includes support/text.h, which is private",
    ]
