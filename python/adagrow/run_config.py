"""RunConfig: the checkpoint, summary and cluster settings of a run."""

import copy
import inspect
import json
import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from adagrow import _core
from adagrow.devices import DeviceFn, DeviceSpec, Operation
from adagrow.errors import ConfigError

_TENSORFLOW_ONLY_FIELDS = ("session_config", "train_distribute", "eval_distribute")


def _make_native_device_fn(device_fn: DeviceFn) -> Any:
    if isinstance(device_fn, _core.DeviceSetter):
        return device_fn
    try:
        parameters = list(inspect.signature(device_fn).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    # Arguments bound by functools.partial remain as keyword-only parameters with defaults.
    unbound = [p for p in parameters if p.kind != p.KEYWORD_ONLY or p.default is p.empty]
    names = [parameter.name for parameter in unbound]
    if names != ["op"] or unbound[0].kind > inspect.Parameter.POSITIONAL_OR_KEYWORD:
        raise ConfigError(
            "device_fn must be callable with exactly one positional argument, `op`; "
            f"got {type(device_fn).__name__} with parameters {names}",
            "invalid:device_fn",
        )

    def choose_device(op: Operation) -> str:
        device = device_fn(op)
        return device.to_string() if isinstance(device, DeviceSpec) else device or ""

    return choose_device


def _make_native_fields(values: Mapping[str, Any]) -> _core.RunConfigFields:
    fields = _core.RunConfigFields()
    for name, value in values.items():
        if name in _TENSORFLOW_ONLY_FIELDS:
            if value is not None:
                raise ConfigError(
                    f"{name} is specific to TensorFlow and must be None; got {value!r}",
                    f"invalid:{name}",
                )
        elif name == "device_fn" and value is not None:
            fields.set_device_fn(_make_native_device_fn(value))
        elif isinstance(value, os.PathLike):
            fields.set(name, os.fspath(value))
        elif isinstance(value, int | float | str | np.generic | None):
            fields.set(name, value.item() if isinstance(value, np.generic) else value)
        else:
            fields.set(name, None)  # Raises first if the name itself is unknown.
            raise ConfigError(
                f"{name} must be a number, a string, a path or None; got {value!r}",
                f"invalid:{name}",
            )
    return fields


class RunConfig:
    """The immutable configuration of a run, equivalent to `tf.estimator.RunConfig`.

    The constructor reads the environment variable TF_CONFIG, and raises ConfigError for an invalid
    value. The attributes from `model_dir` to `checkpoint_save_graph_def` are its keyword arguments,
    and each accepts None. `device_fn` must take exactly one argument, `op`. The attributes from
    `task_type` to `service` are derived from TF_CONFIG.
    """

    model_dir: str | None
    tf_random_seed: int | None
    save_summary_steps: int | None
    save_checkpoints_steps: int | None
    save_checkpoints_secs: float | None
    keep_checkpoint_max: int | None
    keep_checkpoint_every_n_hours: float | None
    log_step_count_steps: int | None
    device_fn: DeviceFn | None
    protocol: str | None
    experimental_max_worker_delay_secs: int | None
    session_creation_timeout_secs: float | None
    checkpoint_save_graph_def: bool | None

    task_type: str
    task_id: int
    is_chief: bool
    cluster_spec: dict[str, Any]
    master: str
    evaluation_master: str
    num_ps_replicas: int
    num_worker_replicas: int
    global_id_in_cluster: int | None
    device_filters: list[str] | None
    service: dict[str, Any] | None

    _native: _core.RunConfig

    def __init__(self, model_dir: str | os.PathLike[str] | None = None, **fields: Any) -> None:
        if model_dir is not None:
            fields["model_dir"] = model_dir
        self._set_attributes(_core.RunConfig(_make_native_fields(fields)), fields.get("device_fn"))

    def _set_attributes(self, native: _core.RunConfig, device_fn: DeviceFn | None) -> None:
        values = json.loads(native.get_task_json()) | native.get_fields()
        vars(self).update(values, device_fn=device_fn, _native=native)

    def replace(self, **fields: Any) -> Self:
        """Returns a copy with `fields` replaced.

        Setting `save_checkpoints_steps` clears `save_checkpoints_secs`, and vice versa.
        """
        config = copy.copy(self)
        native = self._native.replace(_make_native_fields(fields))
        config._set_attributes(native, fields.get("device_fn", self.device_fn))
        return config

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a RunConfig is immutable; call replace({name}=...)")

    def __repr__(self) -> str:
        fields = self._native.get_fields().items()
        return f"RunConfig({', '.join(f'{k}={v!r}' for k, v in fields if v is not None)})"
