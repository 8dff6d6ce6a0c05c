"""A perceptron with one hidden layer. docs/entries.md describes `run` and `saved`."""

from typing import Any

import features
import torch
from torch import nn

from dawnbench.entry import Config, Predictor, Saved, Training


def build(config: Config) -> nn.Module:
    hidden = nn.Linear(config.features, config.hidden)
    return nn.Sequential(hidden, nn.ReLU(), nn.Linear(config.hidden, config.classes))


def train(run: Training) -> None:
    if run.world_size > 1:
        raise ValueError("this entry trains on one GPU; cifar10-resnet shows how to use several")
    config = run.config
    torch.manual_seed(run.seed)
    model = build(config).to(run.device)
    optimizer = torch.optim.SGD(model.parameters(), config.learning_rate, config.momentum)

    arrays = features.training_rows(run.start())  # the clock starts
    rows, labels = (torch.from_numpy(array).to(run.device) for array in arrays)
    for epoch in range(1, config.epochs + 1):
        order = torch.randperm(len(rows), device=run.device)
        for batch in run.steps(torch.split(order, config.batch_size)):
            loss = nn.functional.cross_entropy(model(rows[batch]), labels[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        run.log(loss=loss.item(), samples=epoch * len(rows))
        with run.checkpoint(epoch=epoch) as folder:
            torch.save(model.state_dict(), folder / "model.pt")


def load(saved: Saved) -> Predictor:
    model = build(saved.config).to(saved.device).eval()
    model.load_state_dict(torch.load(saved.folder / "model.pt", saved.device, weights_only=True))

    @torch.inference_mode()
    def predict(items: Any) -> Any:
        logits = model(torch.from_numpy(features.rows(items)).to(saved.device))
        return features.predictions(items, logits.cpu().numpy())

    return predict
