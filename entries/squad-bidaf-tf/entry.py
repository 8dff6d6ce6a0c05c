"""BiDAF on SQuAD 1.1, in TensorFlow."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from _common.keras_device import set_up_prediction
from _common.keras_trainer import Trainer, restore
from _common.squad import Batch, Corpus, Scorer, answer, read_training, training_batches
from _common.text import Glove, Integers, Vocabulary, read_glove, tokenise
from _common.windows import window_at, windowed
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

    def pipeline(known: Vocabulary, batches: Iterable[tuple[Corpus, Integers]]) -> tf.data.Dataset:
        """Each of `batches` is a corpus of one step's questions, with their answers."""
        inputs_of = reader(known, glove, config.word_letters)

        def parts() -> Iterator[tuple[Inputs, Integers]]:
            for asked, answers in batches:
                for rows in np.array_split(np.arange(len(answers)), run.device_count):
                    yield inputs_of(asked.batch(rows)), answers[rows]

        spans = tf.TensorSpec((None, None, 2), tf.int64)
        return tf.data.Dataset.from_generator(parts, output_signature=(signature, spans))

    dummy, its_answers = made_up(run.device_count), np.tile([3, 4], (run.device_count, 1, 1))
    trainer.warm_up(pipeline(dummy.vocabulary, [(dummy, its_answers)]))

    path = run.start() / "train.json"
    corpus, answers = read_training(path, config.longest_passage, config.answer_occurrences)
    steps, endless = trainer.plan(len(answers)), training_batches(corpus, config, run.seed)

    def batches() -> Iterator[tuple[Corpus, Integers]]:
        for step, chosen in islice(enumerate(endless), steps.start, steps.stop):
            tokens = window_at(config.windows, step / trainer.steps)
            yield windowed(corpus, answers, chosen, tokens, [run.seed, step])

    trainer.fit(pipeline(corpus.vocabulary, batches()))


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved)
    config, glove = saved.config, read_glove(saved.assets["glove"])
    model = restore(build(config, glove), saved)
    signature = input_signature(config.word_letters, glove.vectors.shape[1])
    log_p_of = tf.function(model, autograph=False).get_concrete_function(signature)

    def scorer_of(corpus: Corpus) -> Scorer:
        inputs_of = reader(corpus.vocabulary, glove, config.word_letters)
        return lambda chosen: log_p_of(inputs_of(corpus.batch(chosen))).numpy()

    return lambda items: answer(items, config, scorer_of)


def build(config: Config, glove: Glove) -> keras.Model:
    """Build the model and call it once, because Keras creates the weights at the first call."""
    model = BiDAF(config.model, glove.vectors.shape[1])
    dummy = made_up(1)
    model(reader(dummy.vocabulary, glove, config.word_letters)(dummy.batch(np.arange(1))))
    return model


def made_up(questions: int) -> Corpus:
    corpus = Corpus()
    for _ in range(questions):
        corpus.add_question(corpus.add_passage(tokenise("The clock has not started.")), "Has it?")
    return corpus


def reader(known: Vocabulary, glove: Glove, letters: int) -> Callable[[Batch[Integers]], Inputs]:
    """Return a function from a batch in this vocabulary to the model's inputs."""
    tables: Inputs = {
        "spellings": known.spellings(letters),
        "vectors": known.vectors(glove),
        "forms": known.forms(),
    }

    def inputs_of(batch: Batch[Integers]) -> Inputs:
        inputs = dict(vars(batch))
        words = inputs.pop("words")
        return inputs | {name: table[words] for name, table in tables.items()}

    return inputs_of
