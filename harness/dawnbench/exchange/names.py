"""Safe file names from free text, such as an author's or a model's name."""

import re
import unicodedata

from dawnbench.system.files import digest


def slug(text: str) -> str:
    """ "ResNet 50/v2" becomes "resnet-50-v2"."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower())[:48].strip("-") or "unnamed"


def tag(*identity: str) -> str:
    """A short hash to tell equal slugs apart. NFC undoes macOS's decomposed accents."""
    return digest(ascii(tuple(unicodedata.normalize("NFC", part) for part in identity)))[:10]
