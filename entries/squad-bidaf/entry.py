"""BiDAF on SQuAD 1.1."""

import numpy as np
import torch
from _common.squad import Batch, Corpus, Scorer, answer, read_training, training_batches
from _common.text import Glove, Integers, Vocabulary, read_glove, tokenise
from _common.torch_device import set_up_prediction, set_up_training, to_device
from _common.torch_trainer import Trainer, restore
from _common.windows import window_at, windowed
from bidaf import BiDAF, Lexicon, span_loss
from torch import Tensor

from dawnbench.entry import Predictor, Saved, Training


def train(run: Training) -> None:
    config, device = run.config, run.device
    set_up_training(run)
    glove = read_glove(run.assets["glove"])
    model = BiDAF(config.model, glove.vectors.shape[1]).to(device)
    trainer = Trainer(run, model, own_noise=True)

    def loss_of(lexicon: Lexicon, batch: Batch[Integers], answers: Integers) -> Tensor:
        with trainer.autocast():
            log_p = trainer.forward(lexicon, send(batch, device))
            return span_loss(log_p, to_device(answers, device))

    made_up = Corpus()
    made_up.add_question(made_up.add_passage(tokenise("The clock has not started.")), "Has it?")
    lexicon = look_up(made_up.vocabulary, glove, config.word_letters, device)
    trainer.warm_up(loss_of(lexicon, made_up.batch(np.arange(1)), np.array([[[3, 4]]])))

    path = run.start() / "train.json"
    corpus, answers = read_training(path, config.longest_passage, config.answer_occurrences)
    lexicon = look_up(corpus.vocabulary, glove, config.word_letters, device)
    rows = np.arange(config.batch_size)[trainer.part]
    for chosen in trainer.batches(len(answers), training_batches(corpus, config, run.seed)):
        tokens = window_at(config.windows, trainer.step / trainer.steps)
        asked, spans = windowed(corpus, answers, chosen, tokens, [run.seed, trainer.step])
        trainer.update(loss_of(lexicon, asked.batch(rows), spans[rows]))


def load(saved: Saved) -> Predictor:
    config, device = saved.config, saved.device
    set_up_prediction(config.cpu_threads)
    glove = read_glove(saved.assets["glove"])
    model = restore(BiDAF(config.model, glove.vectors.shape[1]), saved)

    def scorer_of(corpus: Corpus) -> Scorer:
        lexicon = look_up(corpus.vocabulary, glove, config.word_letters, device)
        return lambda chosen: model(lexicon, send(corpus.batch(chosen), device)).cpu().numpy()

    return torch.inference_mode()(lambda items: answer(items, config, scorer_of))


def look_up(vocabulary: Vocabulary, glove: Glove, letters: int, device: str) -> Lexicon:
    """Put the words' features on the device once, so that a batch only has to send indices."""
    tables = vocabulary.spellings(letters), vocabulary.vectors(glove), vocabulary.forms()
    return Lexicon(*(to_device(table, device) for table in tables))


def send(batch: Batch[Integers], device: str) -> Batch[Tensor]:
    return Batch(**{name: to_device(array, device) for name, array in vars(batch).items()})
