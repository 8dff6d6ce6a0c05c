"""For each entry, the modules that it imports and the overrides with which it learns smoke data."""

from gpu.machine import CPU_STANDS_IN, needs

GPU_RECIPE = "recipe=gpu" if CPU_STANDS_IN else ""  # A real GPU gets it from `by_device`.
PHOTOS = """
    task=imagenette recipe=small entry.epochs=6 entry.checkpoints.first=6 entry.optimizer.lr=0.03
    entry.batch_size=32 entry.micro_batch_size=16 entry.smallest_crop=0.5
    entry.sizes.last=40 entry.sizes.growing=[0,0.2]
    entry.validation.resize=40 entry.validation.crop=40 entry.predict_mirrored=false
"""
CIFAR = "entry.epochs=20 entry.cutout=0 entry.checkpoints.first=20 entry.width=0.25"
SQUAD = f"{GPU_RECIPE} entry.epochs=4 entry.optimizer.lr=0.003 entry.checkpoints.first=4"
ENTRIES = {
    "cifar10-sprint": ("torch", f"{GPU_RECIPE} entry.samples=4000"),
    "cifar10-resnet": ("torch", CIFAR),
    "imagenet-resnet": ("torch cv2 simplejpeg", PHOTOS),
    "squad-bidaf": ("torch", SQUAD),
    "cifar10-resnet-tf": ("tensorflow", CIFAR),
    "imagenet-resnet-tf": ("tensorflow", PHOTOS),
    "squad-bidaf-tf": ("tensorflow", SQUAD),
    "cifar10-serve": ("torch", ""),
    "imagenet-resnet50-serve": ("torch safetensors", ""),
    "squad-distilbert-serve": ("torch safetensors tokenizers", ""),
}


def arguments_of(name, overrides=""):
    """Return the entry's overrides followed by these. Skip the test if a module is missing."""
    modules, usual = ENTRIES[name]
    needs(*modules.split())
    return [*usual.split(), *overrides.split()]
