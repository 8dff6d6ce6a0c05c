import sys
from pathlib import Path

import lightning
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 10))

    def forward(self, images):
        return self.layers(images / 16)

    def training_step(self, batch):
        images, labels = batch
        return nn.functional.cross_entropy(self(images), labels)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 3e-3)


def main():
    lightning.seed_everything(0)
    model = Classifier()
    trainer = lightning.Trainer(max_epochs=20, logger=False, enable_checkpointing=False)
    data = Path(sys.argv[1])
    arrays = [torch.from_numpy(np.load(data / name)) for name in ("images.npy", "labels.npy")]
    trainer.fit(model, DataLoader(TensorDataset(*arrays), batch_size=32, shuffle=True))


if __name__ == "__main__":
    main()
