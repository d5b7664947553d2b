"""Converts keyword arguments to engine options, using the same schema as the command line."""

import enum
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from adagrow import _core
from adagrow.errors import ConfigError, InputError
from adagrow.feature_column import _make_feature_sections

_SCHEMA = _core.get_option_schema()
# An option's keyword is its flag without the leading dashes, and with underscores for dashes.
OPTION_SPECS = {spec.flag[2:].replace("-", "_"): spec for spec in _SCHEMA if spec.flag}
# A repeated section of a TOML file, such as [[head]], is a list of dicts.
_SECTION_SPECS = {spec.key: spec for spec in _SCHEMA if not spec.flag}
_SECTIONS = {key.partition(".")[0] for key in _SECTION_SPECS}


def describe_options() -> dict[str, str]:
    """Returns a dict from the keyword of every option to its help text."""
    return {name: spec.help for name, spec in OPTION_SPECS.items()}


def is_option_name(name: str) -> bool:
    return name in OPTION_SPECS or name in _SECTIONS or name in ("config_file", "feature_columns")


def is_prediction_option(name: str) -> bool:
    return name in ("threads", "decision_threshold") or (
        name in OPTION_SPECS and OPTION_SPECS[name].is_read_option
    )


def select_prediction_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if is_prediction_option(name)}


def _format_value(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, enum.Enum):
        return str(value.value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _format_values(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={_format_value(item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_format_value(item) for item in value]
    return [_format_value(value)]


def _find_spec(name: str, specs: Mapping[str, _core.OptionSpec]) -> _core.OptionSpec:
    if name not in specs:
        hint = _core.format_suggestion(name, list(specs)) or "; see adagrow.describe_options()"
        raise InputError(f"unknown option {name!r}{hint}")
    return specs[name]


def make_options(values: Mapping[str, Any]) -> _core.Options:
    """Returns the engine options for the keyword arguments in `values`.

    A value of None leaves the option unset. `config_file` is the path of a TOML file, whose
    settings the other keywords override.
    """
    options = _core.Options()
    # A trailing underscore allows option names that are Python keywords, such as `continue_`.
    keywords = {
        name.removesuffix("_"): value for name, value in values.items() if value is not None
    }
    if "feature_columns" in keywords:
        keywords["feature"] = [
            *keywords.get("feature", ()),
            *_make_feature_sections(keywords.pop("feature_columns")),
        ]
    if "config_file" in keywords:
        options.read_config(keywords.pop("config_file"))
    for name, value in keywords.items():
        if name not in _SECTIONS:
            _find_spec(name, OPTION_SPECS).set(options, _format_values(value), name, 0)
            continue
        for section_index, section in enumerate([value] if isinstance(value, Mapping) else value):
            for key, item in section.items():
                if item is not None:
                    _find_spec(f"{name}.{key}", _SECTION_SPECS).set(
                        options, _format_values(item), key, section_index
                    )
    return options


def replace_flags(message: str) -> str:
    """Returns a message of the engine with each `--flag` replaced by its keyword."""

    def replace_flag(match: re.Match[str]) -> str:
        name = (match[1] or "").replace("-", "_")
        return f"`{name}`" if name in OPTION_SPECS or name == "model_dir" else match[0]

    # The first alternative skips quoted text, which is user data and must stay unchanged.
    return re.sub(r"(?<!\w)'[^']*'|(?<!\S)--([a-z][a-z-]*)", replace_flag, message)


def make_engine_error(message: str, kind: str) -> InputError:
    """Returns the exception for an engine error. A non-empty `kind` selects ConfigError.

    The extension looks up this function by name.
    """
    message = replace_flags(message)
    return ConfigError(message, kind) if kind else InputError(message)
