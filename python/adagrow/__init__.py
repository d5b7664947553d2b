"""AutoML for tabular data: ensembles of neural networks and trees, grown by AdaNet.

    model = adagrow.Classifier(time_limit=60).fit(X, y)
    model.predict_proba(X_new)

Public names are imported lazily, so scikit-learn loads only if Classifier or Regressor is used.
"""

from importlib import import_module

# Keep in sync with __init__.pyi, which declares these names for type checkers.
_NAMES_BY_MODULE = {
    "_sklearn": ["Classifier", "Regressor"],
    "autoensemble": [
        "AutoEnsembleEstimator",
        "AutoEnsembleSubestimator",
        "DNNEstimator",
        "LinearEstimator",
    ],
    "devices": ["DeviceSpec", "replica_device_setter"],
    "ensemble": ["Ensemble", "MixtureWeightType", "WeightedSubnetwork"],
    "errors": [
        "AdagrowWarning",
        "ConfigError",
        "ConstantModelWarning",
        "IgnoredInputWarning",
        "InputError",
        "LeakageWarning",
        "MissingMemberError",
    ],
    "estimator": [
        "Estimator",
        "EvalSpec",
        "Evaluator",
        "ReportMaterializer",
        "TrainSpec",
        "train_and_evaluate",
    ],
    "exporters": ["BestExporter", "Exporter", "FinalExporter", "LatestExporter"],
    "heads": [
        "BinaryClassHead",
        "Head",
        "LogisticRegressionHead",
        "MultiClassHead",
        "MultiHead",
        "MultiLabelHead",
        "PoissonRegressionHead",
        "QuantileHead",
        "RegressionHead",
    ],
    "hooks": ["CheckpointSaverListener", "SessionRunArgs", "SessionRunHook"],
    "model": ["Explanation", "Model", "inspect", "load"],
    "_options": ["describe_options"],
    "run_config": ["RunConfig"],
    "server": ["Server"],
    "subnetwork": ["Subnetwork"],
}
_MODULE_BY_NAME = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("adagrow._core").version
    if name in _MODULE_BY_NAME:
        globals()[name] = getattr(import_module(f"adagrow.{_MODULE_BY_NAME[name]}"), name)
        return globals()[name]
    try:
        return import_module(f"adagrow.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"adagrow.{name}":
            raise
    raise AttributeError(f"module 'adagrow' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
