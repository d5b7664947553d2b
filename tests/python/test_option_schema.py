"""Consistency of the options schema with the command line."""

import re

from conftest import run_adagrow

from adagrow import _core


def test_train_help_all_lists_every_flag_of_schema():
    schema_flags = {spec.flag for spec in _core.get_option_schema() if spec.flag}
    assert "--adanet-lambda" in schema_flags
    text = run_adagrow("train", "--help-all").stdout
    # The indentation limit excludes flags that another option's description mentions.
    listed_flags = set(re.findall(r"(?m)^ {1,12}(--[a-z0-9-]+)", text))
    assert schema_flags - listed_flags == set()
