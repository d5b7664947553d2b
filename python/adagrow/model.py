"""Loads and uses a model that was trained from the command line, C++ or Python."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from adagrow import _core, _display, external
from adagrow._options import is_option_name, is_prediction_option, make_options
from adagrow._tables import Data, Source, count_sliceable_rows, slice_rows, to_source
from adagrow._training import InterruptHandler, emit_warning
from adagrow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from adagrow.heads import Head

PathLike: TypeAlias = str | os.PathLike[str]
Members: TypeAlias = Mapping[str, external.ExternalMember]

# `predict` converts its input in blocks of this size, so that it never holds a copy of all rows.
_MAX_BLOCK_CELLS = 1 << 19
_MIN_BLOCK_ROWS = 2048


def _parse_class_names(names: list[str]) -> np.ndarray:
    """Converts stored class names to Booleans or numbers if all round-trip, else keeps strings."""
    if sorted(name.lower() for name in names) == ["false", "true"]:
        return np.array([name.lower() == "true" for name in names])
    for number_type in (int, float):
        try:
            values = [number_type(name) for name in names]
        except ValueError:
            continue
        pairs = zip(values, names, strict=True)
        if all(name in (str(value), str(value).removesuffix(".0")) for value, name in pairs):
            return np.array(values)
    return np.array(names, dtype=object)


def _convert_to_arrays(tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {
        key: np.array(value, dtype=object) if isinstance(value, list) else value
        for key, value in tensors.items()
    }


@dataclass(frozen=True)
class Explanation:
    """Per-column contributions to predictions, as returned by `Model.explain`.

    For each row and output, `values` equals `baselines` plus the sum of `contributions`.

    Attributes:
        columns: The names of the model's input columns.
        outputs: Each output's name: its head, and its class, quantile or label. An empty string if
            the model has a single output.
        are_logits: For each output, whether it is a logit. If not, it is in the label's units.
        values: The model's outputs, of shape [rows, outputs].
        baselines: The base values, of shape [rows, outputs].
        contributions: Each column's contribution, of shape [rows, outputs, columns].
        exact: True if the contributions are exact Shapley values; false if some are estimates.
    """

    columns: list[str]
    outputs: list[str]
    are_logits: list[bool]
    values: np.ndarray
    baselines: np.ndarray
    contributions: np.ndarray
    exact: bool


class Model:
    """A trained model, as returned by `adagrow.load`. It is immutable, thread-safe and picklable.

    The `data` argument of its methods is a pandas or Polars DataFrame, an Arrow table, a dict of
    columns or of one row's values, a list of such rows, or file paths. Columns are matched by name.
    An array must have its columns in the order of `feature_names`, and a 1-D array is one row.

    Attributes:
        report: The training report, as printed by `adagrow inspect --json`.
        feature_names: The names of the training columns, in order.
        external_members: The fitted members from other libraries. `save` does not store them, so
            pass them to `load` as `members`.
    """

    def __init__(
        self,
        native: _core.Model,
        members: Members | None = None,
        options: Mapping[str, Any] | None = None,
        head: "Head | None" = None,
    ) -> None:
        self._trained_native = native
        self._head = head
        self._option_keywords = dict(options or {})
        self._options = make_options(self._option_keywords)
        self._native = native.copy_with_stored_options(self._options)
        self.report: dict[str, Any] = json.loads(self._native.get_report().to_json())
        self.feature_names: list[str] = [column["name"] for column in self.report["columns"]]
        used_names = {
            member["name"].partition(external.MEMBER_NAME_PREFIX)[2]
            for member in self.report["members"]
        }
        self.external_members = {
            name: member for name, member in (members or {}).items() if name in used_names
        }

    def __setattr__(self, name: str, value: object) -> None:
        if is_option_name(name):
            function_name = "adagrow.load" if is_prediction_option(name) else "training"
            raise AttributeError(f"a Model is immutable; pass {name}=... to {function_name}")
        super().__setattr__(name, value)

    def _replace_options(self, options: Mapping[str, Any]) -> "Model":
        """Returns a copy whose prediction options are updated by `options`."""
        return Model(
            self._trained_native,
            self.external_members,
            self._option_keywords | dict(options),
            self._head,
        )

    @cached_property
    def _classes(self) -> list[np.ndarray]:
        if self._native.has_string_classes():
            return [np.array(label["classes"], dtype=object) for label in self.report["labels"]]
        return [_parse_class_names(label["classes"]) for label in self.report["labels"]]

    @property
    def classes_(self) -> Any:
        """The class labels, in the column order of `predict_proba`; a dict for several heads."""
        return self._group_by_head(self._classes)

    def _group_by_head(self, results: Sequence[np.ndarray]) -> Any:
        if len(results) == 1:
            return results[0]
        return {
            label["name"]: result
            for label, result in zip(self.report["labels"], results, strict=True)
        }

    def _to_source(self, data: Data) -> Source:
        return to_source(data, self.feature_names)

    def _predict_outputs(
        self, data: Data, convert: Callable[[Data], Source]
    ) -> list[tuple[np.ndarray, np.ndarray | None]]:
        """Returns each head's values and predicted-class indicators (None for regression)."""
        row_count = count_sliceable_rows(data)
        block_row_count = max(_MIN_BLOCK_ROWS, _MAX_BLOCK_CELLS // len(self.feature_names))
        if row_count <= block_row_count:
            return self._native.predict(convert(data), self._options)
        return self._native.predict_blocks(
            lambda start, stop: convert(slice_rows(data, start, stop)),
            row_count,
            block_row_count,
            self._options,
        )

    def predict(self, data: Data) -> Any:
        """Returns an array with each row's predicted class or value; a dict for several heads.

        The array is 2-D if the head has several quantiles or label dimensions. For a multi-label
        head, it has a column of 0 and 1 for each class.
        """
        results = []
        for head_index, (values, class_indicators) in enumerate(
            self._predict_outputs(data, self._to_source)
        ):
            if class_indicators is None:
                results.append(values[:, 0] if values.shape[1] == 1 else values)
            elif self.report["labels"][head_index]["task"] == "multilabel":
                results.append(class_indicators.astype(np.int64))
            else:
                results.append(self._classes[head_index][class_indicators.argmax(1)])
        return self._group_by_head(results)

    def predict_proba(self, data: Data) -> Any:
        """Returns class probabilities of shape [rows, classes], in the order of `classes_`.

        With several heads, returns a dict with an array for each classification head. Raises
        InputError if the model has no classification head.
        """
        outputs = self._predict_outputs(data, self._to_source)
        if len(outputs) == 1 and outputs[0][1] is not None:
            return outputs[0][0]
        heads = zip(self.report["labels"], outputs, strict=True)
        probabilities = {
            label["name"]: values
            for label, (values, class_indicators) in heads
            if class_indicators is not None
        }
        if not probabilities:
            raise InputError("predict_proba requires a classification model; call `predict`")
        return probabilities

    def predict_tensors(self, data: Data, keys: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """Returns the predictions for the Estimator `keys`, such as `logits`; by default all."""
        return _convert_to_arrays(
            self._native.predict_tensors(self._to_source(data), self._options, keys)
        )

    def signatures(self, data: Data) -> dict[str, dict[str, np.ndarray]]:
        """Returns the outputs of each serving signature, such as `serving_default`."""
        signatures = self._native.compute_signatures(self._to_source(data), self._options)
        return {name: _convert_to_arrays(outputs) for name, outputs in signatures.items()}

    def _to_labeled_source(self, data: Data, labels: Any) -> Source:
        source = self._to_source(data)
        if labels is not None:
            names = [name for label in self.report["labels"] for name in label["columns"]]
            if isinstance(source, list):
                raise InputError(
                    "`labels` must be None when `data` is a file path; expected the label column "
                    "in the file"
                )
            columns = [labels] if len(names) == 1 else np.asarray(labels).T
            for name, column in zip(names, columns, strict=True):
                source.add_column(name, column)
        return source

    def evaluate(self, data: Data, labels: Any = None) -> dict[str, float]:
        """Returns the metrics on `data`, which must have the label column if `labels` is None."""
        return self._native.evaluate(self._to_labeled_source(data, labels), self._options)

    def explain(self, data: Data) -> Explanation:
        """Returns each column's contribution (Shapley value) to each row's prediction."""
        *names, values, baselines, flat_contributions, exact = self._native.explain(
            self._to_source(data), self._options
        )
        columns, outputs, are_logits = names
        contributions = flat_contributions.reshape(
            len(flat_contributions), len(outputs), len(columns)
        )
        return Explanation(columns, outputs, are_logits, values, baselines, contributions, exact)

    def importance(
        self, data: Data = None, labels: Any = None, max_rows: int = 10_000
    ) -> "pd.DataFrame":
        """Returns the permutation feature importance of each column, in descending order.

        Args:
            data: Labeled rows to measure on. If None, returns the importance from training.
            labels: The labels, unless `data` has the label column.
            max_rows: The maximum number of rows of `data` to use.

        Returns:
            A DataFrame indexed by column name. `increase` is how much the score worsens when the
            column is shuffled, and `standard_error` is the standard error of that estimate.
        """
        import pandas as pd

        if data is not None:
            importances = self._native.compute_importance(
                self._to_labeled_source(data, labels), self._options, max_rows
            )
            rows: list[Any] = [(name, *statistics) for name, statistics in importances]
        elif not (rows := self.report["importance"]["columns"]):
            raise InputError(
                "the model's report has no feature importance; pass labeled rows as `data`"
            )
        return pd.DataFrame(rows, columns=["name", "increase", "standard_error"]).set_index("name")

    def distill(
        self, data: Data, model_dir: PathLike | None = None, verbose: bool = False, **options: Any
    ) -> tuple["Model", dict[str, Any]]:
        """Trains a compact student model that imitates this ensemble.

        Args:
            data: The rows to train the student on. Labels are not required.
            model_dir: The student's model directory. By default a temporary directory.
            verbose: Whether to print progress to standard error.
            **options: Options of `adagrow distill`. `threads` and the file-reading options default
                to those of this model.

        Returns:
            The student, and a dict that compares it with this model.
        """
        # The student inherits the threshold from the native model.
        inherited_options = self._option_keywords | {"decision_threshold": None}
        native_options = make_options(inherited_options | options)
        with (
            tempfile.TemporaryDirectory() as temporary_directory,
            InterruptHandler() as interrupt_handler,
        ):
            spec = interrupt_handler.make_train_spec(verbose)
            native, comparison = self._native.distill(
                self._to_source(data), model_dir or temporary_directory, native_options, spec
            )
        student = Model(native, None, self._option_keywords, self._head)
        interrupt_handler.raise_if_interrupted(student)
        return student, json.loads(comparison)

    def leaderboard(self) -> "pd.DataFrame":
        """Returns a DataFrame of the ensemble and each subnetwork, with its score and weight."""
        import pandas as pd

        rows = _display.make_leaderboard_rows(self.report, self._native.get_report())
        return pd.DataFrame(rows).astype({"iteration": "Int64"} if rows else {})

    def to_onnx(self) -> bytes:
        """Returns the serialized ONNX model, which has one input for each column."""
        return self._native.to_onnx(self._options)

    def to_html(self, title: str = "adagrow model") -> str:
        """Returns the HTML report that `adagrow inspect --html` writes."""
        return self._native.get_report().to_html(title)

    def save(self, directory: PathLike) -> None:
        """Atomically writes a model directory to `directory`, which must be empty or not exist.

        It stores the `decision_threshold`, `date_order`, `separator` and `decimal_mark` of `load`.
        """
        if _core.is_uri(directory):
            with tempfile.TemporaryDirectory() as temporary_directory:
                self.save(temporary_directory)
                _core.upload_export(temporary_directory, directory)
            return
        target = Path(directory).resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(
                f"{directory} exists and is not empty; expected a new or empty directory"
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".adagrow-", dir=target.parent
        ) as temporary_directory:
            staging_directory = Path(temporary_directory, "model")
            staging_directory.mkdir()
            self._native.save(staging_directory)
            staging_directory.rename(target)
        if self._option_keywords.get("header_row") is not None:
            emit_warning("`save` does not store `header_row`; pass it to `adagrow.load` again")
        if self.external_members:
            emit_warning(
                f"`save` does not store the external members {list(self.external_members)}; store "
                "`external_members` yourself, and pass it to `adagrow.load` as `members`"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            self._trained_native.save(temporary_directory)
            paths = sorted(path for path in Path(temporary_directory).rglob("*") if path.is_file())
            files = {
                str(path.relative_to(temporary_directory)): path.read_bytes() for path in paths
            }
        return _from_files, (files, self.external_members, self._head, self._option_keywords)

    def __str__(self) -> str:
        report = self._native.get_report()
        return f"{report.describe_data()}\n{report.describe_result()}".rstrip()

    def __repr__(self) -> str:
        tasks = ", ".join(label["task"] for label in self.report["labels"])
        return f"<adagrow.Model: {tasks}, {len(self.report['members'])} members>"

    def _repr_html_(self, title: str = "adagrow.Model") -> str:
        return _display.render_html(title, self.report, self._native.get_report())


# Pickles of a Model store this function's module path, name and argument order. Do not change them.
def _from_files(
    files: dict[str, bytes], members: Members, head: "Head | None", options: dict[str, Any]
) -> Model:
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, content in files.items():
            Path(temporary_directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(temporary_directory, name).write_bytes(content)
        return load(temporary_directory, members=members, head=head, **options)


def _make_load_options(head: "Head | None", options: Mapping[str, Any]) -> _core.Options:
    for name in options:
        if not is_prediction_option(name):
            raise InputError(
                f"{name!r} is not a prediction option; expected `threads`, `decision_threshold` "
                "or a file-reading option such as `date_order`"
            )
    return make_options(options) if head is None else head._make_options(options)


def load(
    path: PathLike, *, members: Members | None = None, head: "Head | None" = None, **options: Any
) -> Model:
    """Loads a Model from a model directory, an export or a checkpoint.

    It never unpickles or executes anything from `path`.

    Args:
        path: The directory, or a checkpoint such as `model/model.ckpt-500`.
        members: The `external_members` of the trained model, if it has any.
        head: The head used in training, if it has a custom `loss_fn` or `inverse_link_fn`.
        **options: `threads`, `decision_threshold`, and file-reading options such as `date_order`.
    """
    native_options = _make_load_options(head, options)
    native = _core.Model.load(path, external.make_layer_kind(dict(members or {})), native_options)
    return Model(native, members, options, head)


def inspect(path: PathLike) -> dict[str, Any]:
    """Returns the report that `adagrow inspect --json` prints. External members are not needed."""
    report: dict[str, Any] = json.loads(_core.inspect_model(path).to_json())
    return report
