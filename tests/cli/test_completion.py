"""The script that `adagrow completion` prints."""

import pytest
from conftest import run_adagrow, run_process


@pytest.mark.parametrize(
    ("line", "expected_completions"),
    [
        ("tr", ["train"]),
        ("inspect model --h", ["--help", "--html"]),
        ("train a.csv --preset ''", ["fast", "default", "best"]),
        ("predict --date-order d", ["day-first"]),
        ("train a", []),
    ],
)
def test_bash_completes_commands_options_and_choices(line, expected_completions):
    script = run_adagrow("completion", "bash").stdout + (
        f"COMP_WORDS=(adagrow {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n"
        '_adagrow; echo "${COMPREPLY[@]}"'
    )
    result = run_process("bash", input=script)
    assert result.stdout.split() == expected_completions
