"""ResNets on ImageNet and Imagenette."""

import numpy as np
import torch
import torch.nn.functional as F
from _common.imagenet import CLASSES, DEVIATION, MEAN, all_sizes
from _common.torch_device import set_up_prediction, set_up_training, to_device
from _common.torch_trainer import Trainer, restore
from _loaders.job import Bytes, Integers
from feed import Feed
from resnet import ResNet
from torch import Tensor, nn

from dawnbench.entry import Config, Predictor, Saved, Training


class Classifier(nn.Module):
    """A ResNet that normalises on the device, so the host sends uint8 and not float32."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.resnet = ResNet(config.depth, CLASSES[config.task], config.zero_branches, config.width)
        self.mean = nn.Buffer(torch.tensor(MEAN), persistent=False)
        self.deviation = nn.Buffer(torch.tensor(DEVIATION), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        """uint8 (B, S, S, 3) to (B, classes) logits."""
        logits: Tensor = self.resnet(((images - self.mean) / self.deviation).permute(0, 3, 1, 2))
        return logits


def train(run: Training) -> None:
    config, device = run.config, run.device
    set_up_training(run)
    feed = Feed(run)
    trainer = Trainer(run, Classifier(config).to(device), micro_batch_size=config.micro_batch_size)

    def loss_of(crops: Bytes, classes: Integers) -> Tensor:
        with trainer.autocast():
            logits = trainer.forward(to_device(crops, device))
            truth = to_device(classes, device)
            return F.cross_entropy(logits, truth, label_smoothing=config.label_smoothing)

    count = trainer.part.stop - trainer.part.start
    for size in all_sizes(config.sizes):
        made_up = np.random.default_rng(0).integers(256, size=(count, size, size, 3), dtype="u1")
        for rows in trainer.micro_batches(count):
            trainer.warm_up(loss_of(made_up[rows], np.zeros(count, np.int64)[rows]))

    for crops, classes in run.steps(feed.batches(trainer)):
        trainer.accumulate(loss_of, crops, classes)


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved.config.cpu_threads)
    model = restore(Classifier(saved.config), saved)

    @torch.inference_mode()
    def best_five(items: Bytes) -> Tensor:
        images = to_device(items, saved.device)
        if saved.config.predict_mirrored:
            logits = model(torch.cat([images, images.flip(2)])).unflatten(0, (2, -1)).sum(dim=0)
        else:
            logits = model(images)
        return torch.topk(logits, 5).indices

    return best_five
