"""Classifier and Regressor: scikit-learn estimators for the automatic search."""

import contextlib
import numbers
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from adagrow import _core, _tables, external
from adagrow._options import OPTION_SPECS, is_option_name, make_options, select_prediction_options
from adagrow._tables import Data
from adagrow._training import InterruptHandler, emit_warning
from adagrow.errors import InputError
from adagrow.model import Model, PathLike

if TYPE_CHECKING:
    import pandas as pd

_COLUMN_TYPE_OPTIONS = ("numeric", "categorical", "text", "ignore")
_REPLACED_OPTIONS = {"label": "y", "head": "y", "seed": "random_state", "threads": "n_jobs"}
# Options that only write into the model directory.
_MODEL_DIRECTORY_OPTIONS = ("exporters", "keep_best_checkpoints", "keep_checkpoint_max")


def _make_unique_name(
    preferred_name: object, default_name: str, existing_names: Iterable[str]
) -> str:
    name = (
        preferred_name.strip()
        if isinstance(preferred_name, str) and preferred_name.strip()
        else default_name
    )
    casefolded_names = {existing.strip().casefold() for existing in existing_names}
    while name.casefold() in casefolded_names:
        name += "_"
    return name


def _add_column(frame: _core.Frame, preferred_name: object, default_name: str, values: Any) -> str:
    if len(values) != frame.row_count:
        raise InputError(
            f"{default_name} has {len(values)} samples; expected {frame.row_count}, as in X"
        )
    name = _make_unique_name(preferred_name, default_name, frame.names)
    frame.add_column(name, values)
    return name


def _get_label_names(y: Any) -> list[Any]:
    """Returns the names of the columns of `y`; an empty list if it has none."""
    names = getattr(y, "column_names", getattr(y, "columns", None))
    if names is not None:
        return list(names)
    name = getattr(y, "name", None)
    return [] if name is None or name == "" else [name]


def _resolve_thread_count(n_jobs: int | None) -> int | None:
    """Returns the option `threads` for scikit-learn's `n_jobs`. None selects the default."""
    return None if n_jobs in (None, -1) else int(joblib.effective_n_jobs(n_jobs))


def _validate_sample_weight(sample_weight: Any) -> np.ndarray:
    weights: np.ndarray = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1:
        raise InputError(f"sample_weight has shape {weights.shape}; expected a 1-D array")
    if not weights.any():
        raise InputError("every sample_weight is zero; expected at least one positive weight")
    return weights.astype(np.float64)


# Pickles store this module's path, the class names Classifier and Regressor, and all instance
# attributes, including _options, _names, _order, _class_names and _multilabel_type. Do not rename
# them.
class _BaseSearchEstimator(BaseEstimator):  # type: ignore[misc]
    """
    Args:
        preset: The search budget: `fast`, `default` or `best`.
        time_limit: The maximum duration of `fit`, in seconds.
        n_jobs: The thread count. None and -1 use all cores, within the CPU quota and
            OMP_NUM_THREADS. It does not affect the model.
        random_state: The random seed. None means 0, so results are reproducible by default.
        candidates: A dict or list of scikit-learn-style estimators to add to the search.
        model_dir: The directory to train in and resume from. By default a temporary directory,
            which `fit` removes.
        verbose: Whether to print progress to standard error.
        **options: Any other option of `adagrow train`, such as `categorical=["zip"]`, `folds=4`
            or `metric="f1"`. `adagrow.describe_options()` lists them.

    Attributes:
        model_: The fitted `adagrow.Model`, for evaluation, explanation, export and distillation.
        n_features_in_: The number of features seen during `fit`.
        feature_names_in_: The feature names seen during `fit`. Set only if `X` had column names.
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        candidates: Mapping[str, Any] | Sequence[Any] | None = None,
        model_dir: PathLike | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        self.preset = preset
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.candidates = candidates
        self.model_dir = model_dir
        self.verbose = verbose
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns the constructor's parameters, including those passed as `**options`."""
        return {**super().get_params(deep), **self._options}

    def set_params(self, **params: Any) -> Self:
        """Sets parameters or options, and returns `self`. So does assigning to an attribute.

        `n_jobs`, `decision_threshold` and the file-reading options also apply to the fitted model.
        The others apply from the next `fit`, which validates them.
        """
        parameter_names = self._get_param_names()
        extra_options = {
            k: v for k, v in params.items() if k.partition("__")[0] not in parameter_names
        }
        self._set_options(extra_options)
        super().set_params(**{k: v for k, v in params.items() if k not in extra_options})
        return self

    def _set_options(self, options: dict[str, Any]) -> None:
        self._update_fitted_model(select_prediction_options(options))
        self._options = self._options | options

    def _update_fitted_model(self, prediction_options: dict[str, Any]) -> None:
        if prediction_options and "model_" in vars(self):
            self.model_: Model = self.model_._replace_options(prediction_options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "n_jobs" and "model_" in vars(self):
            self._update_fitted_model({"threads": _resolve_thread_count(value)})
        # Before the constructor has set `_options`, and in `fit`, attributes are not options.
        is_new_attribute = "_options" in vars(self) and name not in vars(self)
        if is_new_attribute and not name.startswith("_") and not name.endswith("_"):
            parameter_names = self._get_param_names()
            if is_option_name(name) and name not in parameter_names:
                self._set_options({name: value})
                return
            hint = _core.format_suggestion(name, [*parameter_names, *OPTION_SPECS])
            if hint and name not in parameter_names:
                emit_warning(f"{name!r} is not an option, so setting it has no effect{hint}")
        super().__setattr__(name, value)

    if not TYPE_CHECKING:  # It would make every misspelled attribute valid.

        def __getattr__(self, name: str) -> Any:
            options = vars(self).get("_options", {})
            return options[name] if name in options else super().__getattribute__(name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(
        self,
        X: Data,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        eval_set: tuple[Data, Any] | None = None,
    ) -> Self:
        """Searches for an ensemble that predicts `y` from `X`, and returns `self`.

        On Ctrl-C, the estimator keeps the best model so far and raises KeyboardInterrupt. After
        an error it keeps the model of the previous `fit`.

        Args:
            X: A pandas or Polars DataFrame, an Arrow table, an array or a dict of columns. Text,
                dates and missing values need no preprocessing. It must not contain `y`.
            y: The target values. Missing values are an error.
            sample_weight: A non-negative weight for each row.
            groups: A group label for each row. The rows of a group are held out together.
            eval_set: An `(X, y)` pair to report the score on. By default the reported score is
                computed from out-of-fold predictions.
        """
        previous_state = vars(self).copy()
        self.__dict__.pop("model_", None)
        try:
            self._fit(X, y, sample_weight, groups, eval_set)
        finally:
            if "model_" not in vars(self):
                self.__dict__.clear()
                self.__dict__.update(previous_state)
        return self

    def _fit(
        self, X: Data, y: Any, sample_weight: Any, groups: Any, eval_set: tuple[Data, Any] | None
    ) -> None:
        for argument_name, argument, option in (
            ("sample_weight", sample_weight, "weight"),
            ("groups", groups, "group"),
        ):
            if argument is not None and self._options.get(option) is not None:
                raise InputError(
                    f"{argument_name} conflicts with the option `{option}`; set only one"
                )
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        frame = self._fit_columns(X)
        options = self._make_engine_options(X)
        head = self._add_labels(frame, y, options)
        if sample_weight is not None:
            weights = _validate_sample_weight(sample_weight)
            head["weight"] = _add_column(frame, None, "sample_weight", weights)
        if groups is not None:
            options["group"] = _add_column(frame, None, "groups", column_or_1d(groups, dtype=None))
        validation = None
        if eval_set is not None:
            validation = self._make_frame(eval_set[0])
            for name, column in zip(
                head["label"], self._make_label_columns(eval_set[1]), strict=True
            ):
                _add_column(validation, name, "y", column)
            if sample_weight is not None:
                validation.add_column(head["weight"], np.ones(validation.row_count))
        # Without any names, as in `fit(array, array[:, 0])`, a copy of the label only warns.
        label_names = [str(name) for name in _get_label_names(y)]
        has_names = bool(label_names) or hasattr(self, "feature_names_in_")
        self._train(frame, validation, options | {"head": head}, label_names if has_names else None)

    def _fit_columns(self, X: Data) -> _core.Frame:
        self.__dict__.pop("feature_names_in_", None)
        frame = _tables.to_named_frame(X)
        if frame is None:
            array = check_array(_tables.to_array(X), dtype=None, ensure_all_finite=False)
            names = _tables.make_positional_names(array.shape[1])
            frame = _tables.make_matrix_frame(X, array, names)
        else:
            self.feature_names_in_ = np.array(frame.names, dtype=object)
        self._names = frame.names
        self.n_features_in_ = len(self._names)
        if frame.row_count < 2:
            raise InputError(f"X has {frame.row_count} sample(s); expected at least 2")
        return frame

    def _make_engine_options(self, X: Data) -> dict[str, Any]:
        options = dict(self._options)
        for name, replacement in _REPLACED_OPTIONS.items():
            if name in options:
                raise InputError(f"{type(self).__name__} has no option {name!r}; use {replacement}")
        for option in _COLUMN_TYPE_OPTIONS:
            value = options.get(option)
            columns = [] if value is None else [value] if isinstance(value, str) else value
            options[option] = [self._resolve_column_name(column, option) for column in columns]
        explicitly_typed = {name for option in _COLUMN_TYPE_OPTIONS for name in options[option]}
        names = _tables.get_unflattened_names(X, self._names)
        categorical_by_dtype = [names[index] for index in _tables.find_categorical_columns(X)]
        options["categorical"] += [
            name for name in categorical_by_dtype if name not in explicitly_typed
        ]
        options.update({option: options[option] or None for option in _COLUMN_TYPE_OPTIONS})
        seed = self.random_state
        if seed is not None and not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        return options | {
            "preset": None if self.preset == "default" else self.preset,
            "time_limit": self.time_limit,
            "threads": _resolve_thread_count(self.n_jobs),
            "seed": seed,
        }

    def _resolve_column_name(self, column: str | int, option: str) -> str:
        if isinstance(column, str):
            return column
        if isinstance(column, bool | np.bool_) or not 0 <= column < len(self._names):
            raise InputError(
                f"{option} contains {column}; expected a column name, or a column index from 0 "
                f"to {len(self._names) - 1}"
            )
        return self._names[column]

    def _make_label_columns(self, y: Any) -> list[Any]:
        raise NotImplementedError

    def _fit_labels(self, y: Any, head: dict[str, Any]) -> list[Any]:
        """Sets the fitted label attributes, fills in `head` and returns the label columns."""
        raise NotImplementedError

    def _add_labels(self, frame: _core.Frame, y: Any, options: dict[str, Any]) -> dict[str, Any]:
        """Adds `y` to `frame`, and returns a [[head]] section with options moved from `options`."""
        head_option_names = (
            "task",
            "weight",
            "metric",
            "quantiles",
            "class_weight",
            "decision_threshold",
        )
        head = {key: options.pop(key, None) for key in head_option_names}
        columns = self._fit_labels(y, head)
        preferred_names = _get_label_names(y) or [None] * len(columns)
        default_names = ["y"] if len(columns) == 1 else [f"y{i}" for i in range(len(columns))]
        named_columns = zip(preferred_names, default_names, columns, strict=True)
        head["label"] = [_add_column(frame, *column) for column in named_columns]
        return head

    def _train(
        self,
        frame: _core.Frame,
        validation: _core.Frame | None,
        options: dict[str, Any],
        label_names: list[str] | None,
    ) -> None:
        for name in _MODEL_DIRECTORY_OPTIONS:
            if not self.model_dir and options.get(name) is not None:
                emit_warning(f"`{name}` has no effect, since no `model_dir` keeps its files")
        members: dict[str, external.ExternalMember] = {}
        parts = _core.SearchParts()
        parts.external_candidates = [
            external.make_builder(name, candidate, members)
            for name, candidate in external.name_candidates(self.candidates).items()
        ]
        fields = _core.RunConfigFields()
        for name in (
            set(options) & set(_core.RunConfig.make_local(fields).get_fields()) & set(OPTION_SPECS)
        ):
            fields.set(name, options.pop(name))
        with contextlib.ExitStack() as stack:
            directory = self.model_dir or stack.enter_context(tempfile.TemporaryDirectory())
            estimator = _core.Estimator(
                directory,
                make_options(options),
                parts,
                None,
                external.make_layer_kind(members),
                _core.RunConfig.make_local(fields),  # Ignores TF_CONFIG and launcher variables.
            )
            interrupt_handler = stack.enter_context(InterruptHandler())
            spec = interrupt_handler.make_train_spec(self.verbose)
            native = estimator.train(frame, spec, validation, _core.EvalSpec(), label_names).model
        if any(isinstance(label, str) for label in getattr(self, "classes_", ())):
            native = native.copy_with_string_classes()
        self.model_ = Model(native, members, select_prediction_options(options))
        interrupt_handler.raise_if_interrupted(self)

    def _make_frame(self, X: Data) -> _core.Frame:
        frame = _tables.to_named_frame(X, self._names)
        if frame is not None and hasattr(self, "feature_names_in_"):
            # The engine trims names, and tells those that then are equal apart by their order.
            has_padded_name = any(name != name.strip() for name in self._names)
            if has_padded_name and sorted(frame.names) == sorted(set(self._names)):
                frame.reorder_columns(self._names)
            return frame
        if frame is None:
            array = _tables.to_array(X)
            if array.ndim != 2:
                check_array(array, dtype=None, ensure_all_finite=False)  # Raises sklearn's error.
        feature_count = array.shape[1] if frame is None else len(frame.names)
        if feature_count != self.n_features_in_:
            raise InputError(
                f"X has {feature_count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if frame is None:
            return _tables.make_matrix_frame(X, array, self._names)
        if set(frame.names) != set(self._names):
            frame.rename_columns(self._names)
        return frame

    def _get_fitted_model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call `fit` first")
        return self.model_

    def _predict_outputs(self, X: Data) -> tuple[np.ndarray, Any]:
        return self._get_fitted_model()._predict_outputs(X, self._make_frame)[0]

    def leaderboard(self) -> "pd.DataFrame":
        """Returns a DataFrame of the ensemble and each subnetwork, with its score and weight."""
        return self._get_fitted_model().leaderboard()

    def save(self, directory: PathLike) -> None:
        """Writes a model directory that `adagrow.load`, the command line and C++ can read.

        `directory` must be empty or not exist.
        """
        self._get_fitted_model().save(directory)

    def _html_repr(self) -> str:
        """Returns the HTML that scikit-learn displays in notebooks."""
        if not hasattr(self, "model_"):
            return str(super()._html_repr())
        return self.model_._repr_html_(repr(self))


class Classifier(ClassifierMixin, _BaseSearchEstimator):  # type: ignore[misc]
    __doc__ = f"""A scikit-learn classifier that searches for an ensemble of networks and trees.

    It supports binary and multiclass targets, and multi-label targets as a matrix of 0 and 1.
    {_BaseSearchEstimator.__doc__}    classes_: The sorted class labels, in the column order of \
`predict_proba`.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _fit_labels(self, y: Any, head: dict[str, Any]) -> list[Any]:
        if head["task"] is not None:
            raise InputError(
                f"task={head['task']!r} is not supported: Classifier infers the task from y, "
                "so omit `task`"
            )
        labels = _tables.to_array(y) if not isinstance(y, list | tuple) else np.asarray(y)
        self._multilabel_type = None
        if labels.ndim == 2 and type_of_target(labels) == "multilabel-indicator":
            self._multilabel_type = labels.dtype
            self.classes_ = self._order = np.arange(labels.shape[1])
            head["task"] = "multilabel"
            return self._make_label_columns(labels)
        labels = _validate_class_labels(column_or_1d(labels, warn=True))
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}; expected at least 2")
        self._class_names = names = _format_class_names(self.classes_)
        # Use the command line's class order, so that both interfaces train the same model.
        vocabulary = _core.sort_class_names(names)
        if sorted(vocabulary) != sorted(names):
            vocabulary = names
        index_by_name = {name: index for index, name in enumerate(vocabulary)}
        self._order = np.array([index_by_name[name] for name in names])
        head.update(task="multiclass", label_vocabulary=vocabulary)
        if isinstance(head["class_weight"], Mapping):
            name_by_class = dict(zip(self.classes_.tolist(), names, strict=True))
            head["class_weight"] = {
                name_by_class.get(c, c): w for c, w in head["class_weight"].items()
            }
        return [_core.Column.from_class_names(names, codes.astype(np.int32))]

    def _make_label_columns(self, y: Any) -> list[Any]:
        if self._multilabel_type is not None:
            return list(np.asarray(y, dtype=np.float64).T)
        name_by_class = dict(zip(self.classes_.tolist(), self._class_names, strict=True))
        labels = _validate_class_labels(column_or_1d(y))
        classes, codes = np.unique(labels, return_inverse=True)
        names = [name_by_class.get(label, str(label)) for label in classes.tolist()]
        return [_core.Column.from_class_names(names, codes.astype(np.int32))]

    def predict(self, X: Data) -> np.ndarray:
        """Returns the predicted class of each row, with the dtype of the `y` passed to `fit`."""
        class_indicators: np.ndarray = self._predict_outputs(X)[1]
        if self._multilabel_type is not None:
            return class_indicators.astype(self._multilabel_type)
        labels: np.ndarray = self.classes_[class_indicators.take(self._order, 1).argmax(1)]
        return labels

    def predict_proba(self, X: Data) -> np.ndarray:
        """Returns class probabilities of shape [rows, classes], in the order of `classes_`."""
        return self._predict_outputs(X)[0].take(self._order, 1)

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Returns the natural logarithm of `predict_proba(X)`."""
        with np.errstate(divide="ignore"):
            log_probabilities: np.ndarray = np.log(self.predict_proba(X))
        return log_probabilities


def _validate_class_labels(labels: np.ndarray) -> np.ndarray:
    import pandas as pd

    if (missing := np.flatnonzero(pd.isna(labels))).size:
        raise InputError(f"y contains NaN or None, first at index {missing[0]}; drop those rows")
    check_classification_targets(np.array(labels.tolist()) if labels.dtype == object else labels)
    return labels


def _format_class_names(classes: np.ndarray) -> list[str]:
    """Formats `classes` as in a CSV file."""
    is_float = classes.dtype.kind == "f"
    return [str(label).removesuffix(".0") if is_float else str(label) for label in classes]


class Regressor(RegressorMixin, _BaseSearchEstimator):  # type: ignore[misc]
    __doc__ = f"""A scikit-learn regressor that searches for an ensemble of networks and trees.

    A `y` with several columns gives a multi-output model. Use `task="poisson"` for counts, and
    `quantiles=[0.1, 0.9]` for prediction intervals, with one output column for each quantile.
    {_BaseSearchEstimator.__doc__}"""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_labels(self, y: Any, head: dict[str, Any]) -> list[Any]:
        if head["task"] in ("binary", "multiclass", "multilabel"):
            raise InputError(f"task={head['task']!r} is not a regression task; use Classifier")
        if head["task"] is None and head["quantiles"] is None:
            head["task"] = "regression"
        return self._make_label_columns(y)

    def _make_label_columns(self, y: Any) -> list[Any]:
        if getattr(getattr(y, "dtype", None), "kind", "") == "M":
            raise InputError(
                f"y has dtype {y.dtype}; expected numbers, such as days since a reference date"
            )
        labels = check_array(y, ensure_2d=False, dtype=[np.float64, np.float32], input_name="y")
        return list(labels.reshape(len(labels), -1).T)

    def predict(self, X: Data) -> np.ndarray:
        """Returns an array of shape [rows], or [rows, outputs] for several outputs or quantiles."""
        values = self._predict_outputs(X)[0]
        return values[:, 0] if values.shape[1] == 1 else values
