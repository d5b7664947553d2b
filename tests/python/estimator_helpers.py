"""Synthetic data, a builder and a fixture for the tests of adagrow.Estimator."""

import numpy as np
import pytest

import adagrow
from adagrow import layers, optimizers, subnetwork

RNG = np.random.default_rng(0)
X = RNG.normal(size=(256, 3))
Y = X @ [1, -2, 0.5] + 4
DATA = (X, Y)


class DnnBuilder(subnetwork.Builder):
    def __init__(self, name="dnn", train_op=optimizers.Adam(0.05), reads_previous=False):  # noqa: B008
        self._name, self._train_op, self._reads_previous = name, train_op, reads_previous

    @property
    def name(self):
        return self._name

    def build_subnetwork(self, features, logits_dimension, training, previous_ensemble=None):
        hidden = layers.dense(features, 8, "tanh")
        if self._reads_previous and previous_ensemble:
            frozen = previous_ensemble.weighted_subnetworks[-1].subnetwork
            hidden = layers.concat([hidden, frozen.last_layer, previous_ensemble.logits])
        if isinstance(logits_dimension, dict):
            logits = {head: layers.dense(hidden, size) for head, size in logits_dimension.items()}
            return adagrow.Subnetwork(dict.fromkeys(logits, hidden), logits, 1)
        return adagrow.Subnetwork(hidden, layers.dense(hidden, logits_dimension), 1)

    def build_subnetwork_train_op(self, subnetwork, loss, var_list, labels, iteration_step):
        return self._train_op

    def build_subnetwork_report(self):
        return subnetwork.Report(hparams={"units": np.int32(8)})


@pytest.fixture
def make_estimator(tmp_path):
    def create_estimator(head=None, generator=None, steps=50, **options):
        generator = generator or subnetwork.SimpleGenerator([DnnBuilder()])
        head = head or adagrow.RegressionHead()
        return adagrow.Estimator(head, generator, steps, **{"model_dir": tmp_path / "m"} | options)

    return create_estimator


def get_report(estimator):
    return adagrow.inspect(estimator.model_dir)
