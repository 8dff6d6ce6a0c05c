import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms

from dawnbench.entry import ImageDataset, pil_images

parser = argparse.ArgumentParser(description="A small network on CIFAR-10")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--lr", type=float, default=0.05)
parser.add_argument("--batch-size", type=int, default=128)
parser.add_argument("--seed", type=int, default=0)

normalise = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.47, 0.25)])
augment = transforms.Compose(
    [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip(), normalise]
)


def network():
    layers = []
    for wide, wider in ((3, 32), (32, 64), (64, 128)):
        layers += (nn.Conv2d(wide, wider, 3), nn.BatchNorm2d(wider), nn.ReLU(), nn.MaxPool2d(2))
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 10))


@torch.no_grad()
def test(model, loader, device):
    model.eval()
    right = sum((model(x.to(device)).argmax(1).cpu() == y).sum().item() for x, y in loader)
    return right / len(loader.dataset)


def train(run):
    parser.set_defaults(**run.config, seed=run.seed)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = network().to(device)
    optimizer = torch.optim.SGD(model.parameters(), args.lr, momentum=0.9, weight_decay=5e-4)
    train_set = ImageDataset(run.start(), transform=augment)
    loader = DataLoader(train_set, args.batch_size, shuffle=True, num_workers=2)
    for epoch in range(args.epochs):
        model.train()
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
        with run.checkpoint() as folder:
            torch.save(model.state_dict(), folder / "model.pt")


def load(saved):
    model = network().to(saved.device).eval().requires_grad_(False)
    model.load_state_dict(torch.load(saved.folder / "model.pt", saved.device))

    def predict(batch):
        images = torch.stack([normalise(image) for image in pil_images(batch)])
        return model(images.to(saved.device)).argmax(1)

    return predict
