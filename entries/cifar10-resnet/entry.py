"""ResNets on CIFAR-10."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from _common.torch_device import set_up_prediction, set_up_training, to_device
from _common.torch_trainer import Trainer, restore
from images import crop_and_flip, cut_out, normalise
from numpy.typing import NDArray
from resnet import ResNet
from torch import Tensor

from dawnbench.entry import Config, Predictor, Saved, Training

IMAGES_AT_ONCE = 100  # Larger prediction batches would not fit a CPU's cache.


def train(run: Training) -> None:
    config, device = run.config, run.device
    set_up_training(run)
    model = build(config).to(device)
    trainer = Trainer(run, model, skips_weights=config.stochastic_depth)

    def loss_of(images: Tensor, labels: Tensor) -> Tensor:
        images = cut_out(crop_and_flip(images, config.crop_padding), config.cutout)
        images, labels = images[trainer.part], labels[trainer.part]
        with trainer.autocast():
            logits = trainer.forward(normalise(images))
            return F.cross_entropy(logits, labels, label_smoothing=config.label_smoothing)

    made_up = torch.randint(256, (config.batch_size, 32, 32, 3), dtype=torch.uint8, device=device)
    trainer.warm_up(loss_of(made_up, torch.randint(10, (config.batch_size,), device=device)))

    data = run.start()
    # As bytes the whole split is 154 MB, so it stays on the device.
    images = torch.from_numpy(np.load(data / "images.npy")).to(device)  # (N, 32, 32, 3)
    labels = torch.from_numpy(np.load(data / "labels.npy")).to(device).long()  # (N,)
    batches = shuffled_batches(len(labels), config.batch_size, run.seed, device)
    for chosen in trainer.batches(len(labels), batches):
        trainer.update(loss_of(images[chosen], labels[chosen]))


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved.config.cpu_threads)
    model = restore(build(saved.config), saved)

    def classify(images: Tensor) -> Tensor:
        views = [images, images.flip(2)] if saved.config.predict_mirrored else [images]
        logits: Tensor = model(normalise(torch.cat(views)))
        return logits.view(len(views), len(images), -1).sum(dim=0).argmax(dim=1)

    @torch.inference_mode()
    def predict(images: NDArray[np.uint8]) -> list[int]:
        parts = torch.split(to_device(images, saved.device), IMAGES_AT_ONCE)
        return torch.cat([classify(part) for part in parts]).tolist()

    return predict


def build(config: Config) -> ResNet:
    last_survival = config.last_survival if config.stochastic_depth else 1.0
    model = ResNet(config.depth, last_survival, width=config.width)
    # Channels-last is faster on Tensor Cores and on CPUs. PyTorch's type stubs lack the keyword.
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model


def shuffled_batches(count: int, size: int, seed: int, device: str) -> Iterator[Tensor]:
    """Yield batches of indices for ever. Each epoch drops its incomplete batch."""
    random = np.random.default_rng(seed)
    while True:
        yield from to_device(random.permutation(count)[count % size :], device).view(-1, size)
