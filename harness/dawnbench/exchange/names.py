"""File names made from other people's words."""

import re
import unicodedata

from dawnbench.system.files import digest


def slug(text: str) -> str:
    """Lower-case letters, digits and hyphens: one harmless path component on any system."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower())[:48].strip("-") or "unnamed"


def tag(*identity: str) -> str:
    """What tells apart two things whose slugs are the same. macOS may split accents off letters."""
    return digest(ascii(tuple(unicodedata.normalize("NFC", part) for part in identity)))[:10]
