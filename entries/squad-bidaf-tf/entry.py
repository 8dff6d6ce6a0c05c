"""BiDAF on SQuAD 1.1, in TensorFlow."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from _common.keras_device import set_up_prediction
from _common.keras_trainer import Trainer, restore
from _common.squad import Corpus, Scorer, answer, read_training, training_batches
from _common.text import Glove, Integers, read_glove, tokenise
from bidaf import BiDAF, input_signature, span_loss
from numpy.typing import NDArray

from dawnbench.entry import Config, Predictor, Saved, Training

Inputs = dict[str, NDArray[Any]]


def train(run: Training) -> None:
    config = run.config
    glove = read_glove(run.assets["glove"])
    signature = input_signature(config.word_letters, glove.vectors.shape[1])

    def loss_of(model: keras.Model, batch: dict[str, tf.Tensor], answers: tf.Tensor) -> tf.Tensor:
        return span_loss(model(batch, training=True), answers)

    # No XLA: it would compile the step anew for nearly every batch's shape.
    trainer = Trainer(run, lambda: build(config, glove), loss_of)

    def pipeline(corpus: Corpus, answers: Integers, batches: Iterable[Integers]) -> tf.data.Dataset:
        inputs_of = reader(corpus, glove, config.word_letters)

        def parts() -> Iterator[tuple[Inputs, Integers]]:
            for batch in batches:
                for chosen in np.array_split(batch, run.device_count):
                    yield inputs_of(chosen), answers[chosen]

        spans = tf.TensorSpec((None, None, 2), tf.int64)
        return tf.data.Dataset.from_generator(parts, output_signature=(signature, spans))

    trainer.warm_up(pipeline(made_up(), np.array([[[3, 4]]]), [np.zeros(run.device_count, int)]))

    path = run.start() / "train.json"
    corpus, answers = read_training(path, config.longest_passage, config.answer_occurrences)
    steps, random = trainer.plan(len(answers)), np.random.default_rng(run.seed)
    endless = training_batches(
        corpus, config.batch_size, config.length_jitter, config.batch_by_passage, random
    )
    trainer.fit(pipeline(corpus, answers, islice(endless, steps.start, steps.stop)))


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved)
    config, glove = saved.config, read_glove(saved.assets["glove"])
    model = restore(build(config, glove), saved)
    signature = input_signature(config.word_letters, glove.vectors.shape[1])
    log_p_of = tf.function(model, autograph=False).get_concrete_function(signature)

    def scorer_of(corpus: Corpus) -> Scorer:
        inputs_of = reader(corpus, glove, config.word_letters)
        return lambda chosen: log_p_of(inputs_of(chosen)).numpy()

    return lambda items: answer(items, config, scorer_of)


def build(config: Config, glove: Glove) -> keras.Model:
    """Build the model and call it once, because Keras creates the weights at the first call."""
    model = BiDAF(config.model, glove.vectors.shape[1])
    model(reader(made_up(), glove, config.word_letters)(np.arange(1)))
    return model


def made_up() -> Corpus:
    corpus = Corpus()
    corpus.add_question(corpus.add_passage(tokenise("The clock has not started.")), "Has it?")
    return corpus


def reader(corpus: Corpus, glove: Glove, letters: int) -> Callable[[Integers], Inputs]:
    """Return a function from question indices to the model's inputs for those questions."""
    known = corpus.vocabulary
    tables: Inputs = {
        "spellings": known.spellings(letters),
        "vectors": known.vectors(glove),
        "forms": known.forms(),
    }

    def inputs_of(chosen: Integers) -> Inputs:
        batch = dict(vars(corpus.batch(chosen)))
        words = batch.pop("words")
        return batch | {name: table[words] for name, table in tables.items()}

    return inputs_of
