"""The Keras trainer: the traced step, the optimiser, replicas, checkpoints and resuming."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from _common.base_trainer import BaseTrainer
from _common.keras_device import set_up_training
from _common.keras_muon import MuonAdam
from dawnbench.entry import Config, Saved, Training

WEIGHTS = "weights.npz"  # for prediction
PROGRESS = "progress.npz"  # for resuming


def build_optimizer(config: Config) -> keras.Optimizer:
    """`config.name` picks the algorithm. The other keys have PyTorch's names and defaults."""
    handled_elsewhere = ("name", "lr", "weight_decay")
    options = {k: v for k, v in config.items() if k not in handled_elsewhere and v is not None}
    if config.name == "sgd":  # Keras refuses a momentum of 0 unless it is a float.
        return keras.optimizers.SGD(momentum=float(options.pop("momentum", 0)), **options)
    epsilon = options.pop("eps", 1e-8)
    if config.name in ("adam", "muon_adam"):
        options["beta_1"], options["beta_2"] = options.pop("betas", (0.9, 0.999))
        adam = keras.optimizers.Adam if config.name == "adam" else MuonAdam
        return adam(epsilon=epsilon, **options)
    if config.name == "rmsprop":  # Keras adds epsilon under the square root.
        rho = options.pop("alpha", 0.99)
        return keras.optimizers.RMSprop(rho=rho, epsilon=epsilon**2, **options)
    raise ValueError(f"optimizer.name is '{config.name}'; use sgd, adam, muon_adam or rmsprop")


class Trainer(BaseTrainer[tf.Tensor]):
    """Trains a model on a `tf.data` pipeline. Build it before any other TensorFlow operation.

    The pipeline must yield each global batch as one element for each replica, with `part_sizes`
    examples in them. `loss_of(model, *element)` returns the mean loss of one element. Set `xla`
    only if the elements have a few fixed shapes, because XLA compiles each shape.
    Set `micro_batch_size` only if all tensors of an element have one row for each example.
    """

    def __init__(
        self,
        run: Training,
        build: Callable[[], keras.Model],
        loss_of: Callable[..., tf.Tensor],
        xla: bool = False,
        micro_batch_size: int = 0,
    ) -> None:
        super().__init__(run, micro_batch_size)
        size, count = run.config.batch_size, run.device_count
        # `batch_size` is the global batch. It is split over the replicas as evenly as possible.
        self.part_sizes = [(size + replica) // count for replica in range(count)]
        self.loss_of, self.xla = loss_of, xla
        self.strategy = set_up_training(run)
        with self.strategy.scope():
            self.model = build()
            self.optimizer = unscaled = build_optimizer(run.config.optimizer)
            # Small float16 gradients vanish unless the loss is scaled up.
            if keras.config.dtype_policy().compute_dtype == "float16":
                self.optimizer = keras.optimizers.LossScaleOptimizer(unscaled)
            self.optimizer.build(self.model.trainable_weights)
        # A resumed run restores these variables, which include the model's random generators. The
        # loss scale is left out, so that a run can resume on a GPU that does not use one.
        self.progress = [*self.model.variables, *unscaled.variables]
        # The moving average covers batch norm's statistics too. It is not mirrored on the replicas.
        averaged = self.model.weights if run.config.weight_average else []
        self.average = [tf.Variable(weight.numpy()) for weight in averaged]

    def warm_up(self, made_up: tf.data.Dataset) -> None:
        """Trace and run the step on dummy data with the real data's signature, then undo it."""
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
        """Run one replica's step. The optimiser sums the replicas' gradients and unscales them."""
        config, weights = self.run.config, self.model.trainable_weights
        scale = self.optimizer.scale_loss(tf.constant(1.0))
        loss, gradients = self._accumulate(part, scale)
        # Sum the gradients here first. Otherwise Keras would clip each replica's gradient
        # separately, and would check only the first replica's for an overflow.
        if config.clip_norm or isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer):
            whole = tf.distribute.get_replica_context().all_reduce("sum", gradients)
            excess = 1.0
            if config.clip_norm:
                excess = tf.maximum(tf.linalg.global_norm(whole) / (scale * config.clip_norm), 1)
            gradients = [gradient / (excess * len(self.part_sizes)) for gradient in whole]
        # Add weight decay to the gradient, as PyTorch does. Keras's own is decoupled (AdamW-style).
        if decay := (config.optimizer.get("weight_decay") or 0) / len(self.part_sizes):
            for i, weight in enumerate(weights):
                if weight.ndim > 1 or config.get("decay_norms", True):
                    gradients[i] += decay * scale * weight.value
        self.optimizer.apply(gradients, weights)
        return loss

    def _accumulate(self, part: Any, scale: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Sum the losses and gradients of this replica's micro-batches."""
        differentiate = self._differentiate
        if self.xla:
            differentiate = tf.function(differentiate, jit_compile=True, autograph=False)
        if self.passes == 1:
            return differentiate(part, scale)
        first, *others = self.micro_batches(tf.shape(part[-1])[0])
        loss, gradients = differentiate([tensor[first] for tensor in part], scale)
        for rows in others:
            # Without this, TensorFlow may run the passes side by side and hold all activations.
            with tf.control_dependencies(gradients):
                own_loss, own = differentiate([tensor[rows] for tensor in part], scale)
            loss, gradients = loss + own_loss, list(map(tf.add, gradients, own))
        return loss, gradients

    def _differentiate(self, part: Any, scale: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Return the loss, weighted by its share of the global batch, and the scaled gradients.

        The last member of `part` must be the labels, because its length gives the number of
        examples.
        """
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
    """Load a checkpoint's weights into the model."""
    model.set_weights(read_arrays(saved.folder / WEIGHTS))
    return model
