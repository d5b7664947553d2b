"""Helpers for calling user callbacks, validating argument types and setting native fields."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from adagrow.errors import InputError

T = TypeVar("T")
_Parameter = inspect.Parameter


def select_arguments(function: Callable[..., Any], available: Mapping[str, T]) -> dict[str, T]:
    """Returns the entries of `available` that `function` accepts as keyword arguments.

    Raises InputError if `function` has a required parameter that is not in `available`.
    """
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is _Parameter.VAR_KEYWORD for parameter in parameters):
        return dict(available)
    for parameter in parameters:
        has_default = parameter.default is not _Parameter.empty
        is_optional = has_default or parameter.kind is _Parameter.VAR_POSITIONAL
        if parameter.name not in available and not is_optional:
            raise InputError(
                f"{getattr(function, '__qualname__', function)} has the required parameter "
                f"{parameter.name!r}; expected only parameters from: {', '.join(available)}"
            )
    names = [parameter.name for parameter in parameters]
    return {name: available[name] for name in names if name in available}


def call_with_keywords(function: Callable[..., T], /, **available: Any) -> T:
    """Calls `function` with those of the `available` keyword arguments that it accepts."""
    return function(**select_arguments(function, available))


def make_positional_adapter(function: Callable[..., T], *names: str) -> Callable[..., T]:
    """Returns a wrapper that takes `names` positionally and forwards those `function` accepts."""
    indices = select_arguments(function, {name: index for index, name in enumerate(names)})
    return lambda *values: function(**{name: values[index] for name, index in indices.items()})


def drop_extra_arguments(function: Callable[..., T]) -> Callable[..., T]:
    """Returns a wrapper that forwards only as many positional arguments as `function` accepts."""
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    if _Parameter.VAR_POSITIONAL in kinds:
        return function
    count = sum(
        kind in (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD) for kind in kinds
    )
    return lambda *arguments: function(*arguments[:count])


def require_type(value: object, expected_type: type[T], description: str) -> T:
    """Returns `value`, or raises an InputError that starts with `description`."""
    if not isinstance(value, expected_type):
        module = expected_type.__module__.removesuffix("._core")
        raise InputError(
            f"{description} must be an instance of {module}.{expected_type.__name__}; "
            f"got {type(value).__name__}"
        )
    return value


def set_fields(target: T, **fields: Any) -> T:
    """Sets each attribute in `fields` whose value is not None, and returns `target`."""
    for name, value in fields.items():
        try:
            if value is not None:
                setattr(target, name, value)
        except TypeError:
            raise InputError(
                f"{name} has an unsupported type or value: {value!r} ({type(value).__name__})"
            ) from None
    return target
