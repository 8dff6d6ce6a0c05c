import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import LambdaCallback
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


def train(run):
    lightning.seed_everything(run.seed)
    model = Classifier()
    trainer = lightning.Trainer(max_epochs=20, logger=False, enable_checkpointing=False)

    def checkpoint(trainer, model):
        with run.checkpoint(epoch=trainer.current_epoch + 1) as folder:
            torch.save(model.state_dict(), folder / "model.pt")

    trainer.callbacks.append(LambdaCallback(on_train_epoch_end=checkpoint))
    data = run.start()
    arrays = [torch.from_numpy(np.load(data / name)) for name in ("images.npy", "labels.npy")]
    trainer.fit(model, DataLoader(TensorDataset(*arrays), batch_size=32, shuffle=True))


def load(saved):
    model = Classifier().to(saved.device).eval().requires_grad_(False)
    model.load_state_dict(torch.load(saved.folder / "model.pt", saved.device))
    return lambda images: model(torch.from_numpy(images).to(saved.device)).argmax(1)
