"""A perceptron with one hidden layer. docs/entries.md describes `run` and `saved`."""

from typing import Any

import features
import jax
import jax.numpy as jnp
import numpy as np

from dawnbench.entry import Config, Predictor, Saved, Training

Params = dict[str, jax.Array]


def initial(config: Config, seed: int) -> Params:
    first, second = jax.random.split(jax.random.key(seed))
    draw = jax.nn.initializers.lecun_uniform()
    return {
        "w1": draw(first, (config.features, config.hidden)),
        "b1": jnp.zeros(config.hidden),
        "w2": draw(second, (config.hidden, config.classes)),
        "b2": jnp.zeros(config.classes),
    }


@jax.jit
def logits(params: Params, rows: jax.Array) -> jax.Array:
    return jax.nn.relu(rows @ params["w1"] + params["b1"]) @ params["w2"] + params["b2"]


def cross_entropy(params: Params, rows: jax.Array, labels: jax.Array) -> jax.Array:
    return -jax.nn.log_softmax(logits(params, rows))[jnp.arange(len(labels)), labels].mean()


def train(run: Training) -> None:
    if run.device_count > 1:
        raise ValueError("this entry trains on one GPU")
    config, shuffler = run.config, np.random.default_rng(run.seed)

    @jax.jit
    def step(params: Params, velocity: Params, rows: Any, labels: Any) -> Any:
        loss, gradients = jax.value_and_grad(cross_entropy)(params, rows, labels)
        velocity = jax.tree.map(lambda v, g: config.momentum * v + g, velocity, gradients)
        params = jax.tree.map(lambda p, v: p - config.learning_rate * v, params, velocity)
        return params, velocity, loss

    params = initial(config, run.seed)
    velocity = jax.tree.map(jnp.zeros_like, params)
    blank = np.zeros((config.batch_size, config.features), np.float32)
    step(params, velocity, blank, np.zeros(len(blank), np.int64))  # compile it off the clock

    rows, labels = features.training_rows(run.start())  # the clock starts
    steps = -(-len(rows) // config.batch_size)
    for epoch in range(1, config.epochs + 1):
        # The last batch is filled up from the first, since a new shape would be compiled again.
        order = np.resize(shuffler.permutation(len(rows)), (steps, config.batch_size))
        for batch in run.steps(order):
            params, velocity, loss = step(params, velocity, rows[batch], labels[batch])
        run.log(loss=loss, samples=epoch * order.size)
        with run.checkpoint(epoch=epoch) as folder:
            np.savez(folder / "params.npz", **jax.device_get(params))


def load(saved: Saved) -> Predictor:
    params = jax.device_put(dict(np.load(saved.folder / "params.npz")))
    return lambda items: features.predictions(
        items, np.asarray(logits(params, features.rows(items)))
    )
