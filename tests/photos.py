"""Image files for the tests of the ImageNet tasks and entries."""

from pathlib import Path

from PIL import Image

# For each odd kind of file in ImageNet: its mode, size, colour and format, and that colour in RGB.
ODD = {
    "greyscale": (("L", (40, 30), 90, "JPEG"), (90, 90, 90)),
    "cmyk": (("CMYK", (30, 40), (0, 255, 255, 0), "JPEG"), (255, 0, 0)),
    "png": (("RGBA", (40, 30), (0, 0, 255, 255), "PNG"), (0, 0, 255)),
    "large": (("RGB", (4000, 3000), (0, 255, 0), "JPEG"), (0, 255, 0)),
    "tiny": (("RGB", (1, 2), (0, 255, 0), "JPEG"), (0, 255, 0)),
}


def write_photo(path: Path, mode="RGB", size=(40, 30), colour=(0, 0, 0), kind="JPEG") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, kind)
    return path
