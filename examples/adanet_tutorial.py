"""AdaNet's tutorial: a custom generator, learned mixture weights, early stopping and export.

usage: python adanet_tutorial.py MODEL_DIR
"""

import math
import sys
from collections.abc import Sequence

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import adagrow
from adagrow import layers
from adagrow.optimizers import Adam, TrainOpSpec
from adagrow.subnetwork import Builder, Generator, Summary


class DnnBuilder(Builder):
    """Builds a network with `num_layers` hidden layers, and also trains the mixture weights."""

    def __init__(self, num_layers: int) -> None:
        self._num_layers = num_layers
        self._optimizer = Adam(learning_rate=0.003)

    @property
    def name(self) -> str:
        return f"{self._num_layers}_layer_dnn" if self._num_layers else "linear"

    def build_subnetwork(
        self, features: layers.Features, logits_dimension: int, summary: Summary
    ) -> adagrow.Subnetwork:
        last_layer = layers.input_layer(features)
        for _ in range(self._num_layers):
            last_layer = layers.dense(last_layer, 32, activation="relu", dropout=0.1)
        summary.scalar("num_layers", self._num_layers)
        return adagrow.Subnetwork(
            last_layer=last_layer,
            logits=layers.dense(last_layer, logits_dimension),
            complexity=math.sqrt(self._num_layers),
            shared={"num_layers": self._num_layers},
        )

    def build_subnetwork_train_op(self) -> TrainOpSpec:
        return self._optimizer.minimize()

    def build_mixture_weights_train_op(self) -> TrainOpSpec:
        return self._optimizer.minimize()


class DnnGenerator(Generator):
    """Generates a network as deep as the last ensemble member, and one that is a layer deeper."""

    def generate_candidates(self, previous_ensemble: adagrow.Ensemble | None) -> Sequence[Builder]:
        num_layers = 0
        if previous_ensemble is not None:
            num_layers = int(previous_ensemble.subnetworks[-1].shared["num_layers"])
        return [DnnBuilder(num_layers), DnnBuilder(num_layers + 1)]


def main(model_dir: str) -> None:
    features, labels = load_diabetes(return_X_y=True, as_frame=True)
    x_train, x_test, y_train, y_test = train_test_split(features, labels, random_state=0)

    estimator = adagrow.Estimator(
        head=adagrow.RegressionHead(),
        subnetwork_generator=DnnGenerator(),
        max_iteration_steps=300,
        adanet_lambda=0.015,
        evaluator=adagrow.Evaluator(input_fn=lambda: (x_train, y_train)),
        batch_size=32,
        config=adagrow.RunConfig(
            model_dir=model_dir, tf_random_seed=42, save_checkpoints_steps=150
        ),
    )
    early_stopping_hook = adagrow.early_stopping.stop_if_no_decrease_hook(
        estimator, "average_loss", max_steps_without_decrease=900
    )
    metrics, (best_export,) = adagrow.train_and_evaluate(
        estimator,
        adagrow.TrainSpec(
            input_fn=lambda: (x_train, y_train), max_steps=30_000, hooks=[early_stopping_hook]
        ),
        adagrow.EvalSpec(
            input_fn=lambda: (x_test, y_test), exporters=adagrow.BestExporter(), throttle_secs=0
        ),
    )
    print(estimator.load_model())
    print(f"Stopped at step {metrics['global_step']}. The best model is in {best_export}")
    assert best_export is not None
    print(f"Test RMSE: {adagrow.load(best_export).evaluate(x_test, y_test)['rmse']:.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
