"""Options and readers for the tests of stopping, checkpoints and summaries."""

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

SIMPLE_DNN_OPTIONS = ("--search-space", "simple_dnn")
CLASSIC_OPTIONS = (*SIMPLE_DNN_OPTIONS, "--holdout", 0.25, "--max-iteration-steps", 20)
AUTOMATIC_OPTIONS = ("--preset", "fast", "--folds", 2, "--epochs", 3, "--patience-search", 9)
for_each_search = pytest.mark.parametrize(
    "search", [CLASSIC_OPTIONS, AUTOMATIC_OPTIONS], ids=["classic", "automatic"]
)


def build_train_arguments(data, model, *options):
    return ("train", data, "--label", "churn", "--model-dir", model, *options)


def read_summary(directory, tag):
    """Return the (step, value) pairs of `tag`, as TensorBoard loads them."""
    events = EventAccumulator(str(directory)).Reload().Tensors(tag)
    return [(event.step, make_ndarray(event.tensor_proto).tolist()) for event in events]


def read_summary_steps(directory, tag="loss"):
    return [step for step, _ in read_summary(directory, tag)]
