"""Training in TensorFlow: the traced step, the optimiser, replicas, checkpoints and resuming."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from _common.base_trainer import BaseTrainer
from _common.keras_device import set_up_training
from dawnbench.entry import Config, Saved, Training

WEIGHTS = "weights.npz"  # for prediction
PROGRESS = "progress.npz"  # for resuming


def build_optimizer(config: Config) -> keras.Optimizer:
    """`config.name` picks the algorithm. The other keys have PyTorch's names and defaults."""
    options = {k: v for k, v in config.items() if k not in ("name", "lr", "weight_decay")}
    if config.name == "sgd":
        return keras.optimizers.SGD(**options)
    epsilon = options.pop("eps", 1e-8)
    if config.name == "adam":
        beta_1, beta_2 = options.pop("betas", (0.9, 0.999))
        return keras.optimizers.Adam(beta_1=beta_1, beta_2=beta_2, epsilon=epsilon, **options)
    if config.name == "rmsprop":  # Keras has its epsilon under the square root
        rho = options.pop("alpha", 0.99)
        return keras.optimizers.RMSprop(rho=rho, epsilon=epsilon**2, **options)
    raise ValueError(f"optimizer.name is '{config.name}'; use sgd, adam or rmsprop")


class Trainer(BaseTrainer[tf.Tensor]):
    """Turns batches into updates, logs and checkpoints. Build it first, in set-up.

    Its data sets give each batch in parts, one element for each replica, of `part_sizes` examples.
    `loss_of(model, *part)` is the mean over one part. XLA suits only a few fixed shapes.
    """

    def __init__(
        self,
        run: Training,
        build: Callable[[], keras.Model],
        loss_of: Callable[..., tf.Tensor],
        xla: bool = False,
    ) -> None:
        super().__init__(run)
        size, count = run.config.batch_size, run.device_count
        # The recipe's batch is the global one. Each replica takes a part, as near equal as can be.
        self.part_sizes = [(size + replica) // count for replica in range(count)]
        self.loss_of, self.xla = loss_of, xla
        self.strategy = set_up_training(run)
        with self.strategy.scope():
            self.model = build()
            self.optimizer = unscaled = build_optimizer(run.config.optimizer)
            if keras.config.dtype_policy().compute_dtype == "float16":  # small gradients vanish
                self.optimizer = keras.optimizers.LossScaleOptimizer(unscaled)
            self.optimizer.build(self.model.trainable_weights)
        # With the model's random generators, but without a loss scale, which not all GPUs use.
        self.progress = [*self.model.variables, *unscaled.variables]
        # The weights include batch norm's statistics. One copy of their average is enough.
        averaged = self.model.weights if run.config.weight_average else []
        self.average = [tf.Variable(weight.numpy()) for weight in averaged]

    def warm_up(self, made_up: tf.data.Dataset) -> None:
        """Trace the step, once for all data of this signature, and leave the model as it was."""
        state = [*self.model.variables, *self.optimizer.variables, *self.average]
        before = [variable.numpy() for variable in state]
        batches, number = self._distribute(made_up), tf.TensorSpec((), tf.float32)
        traced = tf.function(self._take_step, autograph=False)
        self.take_step = traced.get_concrete_function(batches.element_spec, number, number)
        for batch in batches:
            self.take_step(batch, tf.constant(0.0), tf.constant(0.0))
        assign(state, before)

    def fit(self, parts: tf.data.Dataset) -> None:
        """Take the planned steps, one for each batch; log and checkpoint when due."""
        for batch in self.run.steps(self._distribute(parts)):
            rate, decay = np.float32(self.learning_rate), np.float32(self.average_decay)
            self.finish_step(self.take_step(batch, rate, decay))

    def _distribute(self, parts: tf.data.Dataset) -> Any:
        options = tf.data.Options()
        options.threading.private_threadpool_size = self.run.config.cpu_threads
        parts = parts.prefetch(2 * len(self.part_sizes)).with_options(options)
        return self.strategy.distribute_datasets_from_function(lambda _: parts)

    def _take_step(self, batch: Any, rate: tf.Tensor, decay: tf.Tensor) -> tf.Tensor:
        self.optimizer.learning_rate = rate
        losses = self.strategy.run(self._update_replica, (batch,))
        for average, weight in zip(self.average, self.model.weights, strict=False):
            average.assign_add((1 - decay) * (weight.value - average))
        return self.strategy.reduce("sum", losses, axis=None)

    def _update_replica(self, part: Any) -> tf.Tensor:
        """The optimiser adds up the replicas' gradients, and undoes the loss scale."""
        config, weights = self.run.config, self.model.trainable_weights
        scale = self.optimizer.scale_loss(tf.constant(1.0))
        differentiate = self._differentiate
        if self.xla:
            differentiate = tf.function(differentiate, jit_compile=True, autograph=False)
        loss, gradients = differentiate(part, scale)
        # Keras would clip each replica's own part, and look for an overflow only in the first's.
        if config.clip_norm or isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            whole = tf.distribute.get_replica_context().all_reduce("sum", gradients)
            excess = 1.0
            if config.clip_norm:
                excess = tf.maximum(tf.linalg.global_norm(whole) / (scale * config.clip_norm), 1)
            gradients = [gradient / (excess * len(self.part_sizes)) for gradient in whole]
        # The recipes' decay joins the gradient. Keras's own would bypass the momentum.
        if decay := config.optimizer.get("weight_decay", 0) / len(self.part_sizes):
            for i, weight in enumerate(weights):
                if weight.ndim > 1 or config.get("decay_norms", True):
                    gradients[i] += decay * scale * weight.value
        self.optimizer.apply(gradients, weights)
        return loss

    def _differentiate(self, part: Any, scale: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """This part's share of the batch's loss, and its scaled gradients. Labels come last."""
        share = tf.cast(tf.shape(part[-1])[0], tf.float32) / self.run.config.batch_size
        with tf.GradientTape() as tape:
            loss = self.loss_of(self.model, *part) * share
        gradients = tape.gradient(loss, self.model.trainable_weights, output_gradients=scale)
        return loss, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def _mean(self, losses: list[tf.Tensor]) -> float:
        return float(np.mean(losses))

    def _save(self, folder: Path) -> None:
        np.savez(folder / WEIGHTS, *(w.numpy() for w in self.average or self.model.weights))
        np.savez(folder / PROGRESS, self.samples, *(variable.numpy() for variable in self.progress))

    def _resume(self, folder: Path) -> int:
        """Restore the checkpoint in `run.resume_from`, and return its count of samples."""
        samples, *progress = read_arrays(folder / PROGRESS)
        assign(self.progress, progress)
        if self.average:
            assign(self.average, read_arrays(folder / WEIGHTS))
        return int(samples)


def assign(variables: Sequence[Any], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def read_arrays(path: Path) -> list[Any]:
    with np.load(path) as arrays:
        return list(arrays.values())


def restore(model: keras.Model, saved: Saved) -> keras.Model:
    """The model with a checkpoint's weights."""
    model.set_weights(read_arrays(saved.folder / WEIGHTS))
    return model
