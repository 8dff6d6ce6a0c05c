"""Reading the labels of a flat validation folder from any of the label files in circulation."""

import re
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from charset_normalizer import from_path

from dawnbench.data import archives
from dawnbench.system import UserError, console
from dawnbench.tasks.imagenet.classes import canonical

DEVKIT = "ILSVRC2012_devkit_t12.tar.gz"
GROUND_TRUTH, META = "ILSVRC2012_validation_ground_truth.txt", "meta.mat"  # both in the devkit
LABEL_FILES = (
    DEVKIT,
    GROUND_TRUTH,
    "LOC_val_solution.csv",
    "imagenet_2012_validation_synset_labels.txt",
    "ILSVRC2012_val_labels.txt",
    "val.txt",
)
MAT_HEADER_BYTES, MAT_COMPRESSED = 128, 15
OFFICIAL_IMAGES = 50_000
IMAGE = re.compile(r"""[^,;|\t"]+?\.(?:jpe?g|png)\b|ILSVRC2012_val_\d+""", re.IGNORECASE)
WORD = re.compile(r"""[^\s,;|"]+""")
ANY_CLASS = re.compile(r"\d+|n\d{8}")

Table = list[tuple[str, str]]
"""Each row is an image's name, with or without its extension, and its label."""


def files_in(folder: Path) -> list[Path]:
    found = [folder / name for name in LABEL_FILES if (folder / name).is_file()]
    return [path for path in found if path.name != GROUND_TRUTH or (folder / META).exists()]


def choose(files: list[Path], val: Path, images: Sequence[str], classes: Sequence[str]) -> Path:
    """Choose a file that labels every image. If several do, they must agree."""
    usable, faults = {}, []
    for path in sorted(files, key=lambda path: LABEL_FILES.index(path.name)):
        try:
            usable[path] = read(path, images, classes)
        except UserError as error:
            faults.append(str(error))
    if not usable:
        need = f"The images in {val} are not in class folders, so they need labels."
        advice = f"Give --from a folder that also holds one of: {', '.join(LABEL_FILES)}."
        raise UserError("\n".join([need, *faults, advice]))
    (chosen, labels), *others = usable.items()
    for path, theirs in others:
        for image, one, other in zip(images, labels, theirs, strict=True):
            if one != other:
                raise UserError(
                    f"{chosen} says that {image} is of the class {one}, but {path} says {other}. "
                    "Rename or remove the file that is wrong."
                )
    console.say(f"Taking the validation labels from {chosen}")
    return chosen


def read(path: Path, images: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Return the class name of each image. `classes` must be in index order."""
    try:
        is_devkit = path.name in (DEVKIT, GROUND_TRUTH)
        table = _devkit(path) if is_devkit else _table(path, images, classes)
    except (ValueError, LookupError, struct.error, zlib.error):
        raise UserError(f"{path} is cut off or holds no labels. Download it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    given: dict[str, set[str]] = {}
    for name, label in table:
        for key in (name, Path(name).stem):
            given.setdefault(key, set()).add(label)
    class_of, found = _label_map(path, table, classes), []
    for image in images:
        label, *others = sorted(given.get(image) or given.get(Path(image).stem) or [""])
        if not label:
            raise UserError(f"{path} has no label for {image}.")
        if others:
            raise UserError(f"{path} gives {image} both {label} and {others[0]}.")
        if label not in class_of:
            raise UserError(
                f"{path} gives {image} the class {label}, which is not among the training "
                f"split's {len(classes):,}, by name or by index from 0."
            )
        found.append(class_of[label])
    return found


def are_serial(labels: Sequence[str]) -> bool:
    return bool(labels) and all(label == str(place) for place, label in enumerate(labels, 1))


def _label_map(path: Path, table: Table, classes: Sequence[str]) -> dict[str, str]:
    """Map labels to class names. Unless all labels are names, a number is taken as an index."""
    labels = [label for _, label in table]
    own_numbers = (re.sub(r"^ILSVRC2012_val_0*", "", name) for name, _ in table)
    if are_serial(labels) or (labels and labels == list(own_numbers)):
        raise UserError(
            f"{path} counts the images 1, 2, 3 and so on, which are no classes. Kaggle's val.txt "
            "does so: its labels are in LOC_val_solution.csv, beside the folder ILSVRC."
        )
    names = {canonical(name): name for name in classes}
    if set(labels) <= names.keys():
        return names
    numbers = [int(label) for label in labels if label.isdecimal()]
    if numbers and min(numbers) > 0 and max(numbers) == len(classes):
        raise UserError(
            f"{path} seems to count the classes from 1, as it has {len(classes)} and no 0. Such "
            "files differ in their order. Give the folders' names, or their indices from 0."
        )
    if all(map(str.isdecimal, names)) and len(set(numbers)) > len(classes):
        return names  # the file labels more classes than this copy has
    return names | {str(index): name for index, name in enumerate(classes)}


def _table(path: Path, images: Sequence[str], classes: Sequence[str]) -> Table:
    """Parse lines such as `a.JPEG n01440764`, or lines of one label each in the images' order."""
    lines = [line for line in str(from_path(path).best() or "").splitlines() if WORD.search(line)]
    stems = {Path(image).stem for image in images}
    by_words = {tuple(WORD.findall(name)): name for name in classes}

    def label_in(text: str) -> str:
        """A class's name may have several words, and a description or boxes may follow it."""
        words = tuple(WORD.findall(text))
        starts = (words[:count] for count in range(len(words), 0, -1))
        name = next((by_words[start] for start in starts if start in by_words), None)
        return canonical(name or _as_integer(words[0] if words else ""))

    table = []
    for line in lines:
        first = WORD.search(line)
        assert first
        if found := IMAGE.search(line) or (Path(first[0]).name in stems and first):
            label = label_in(line[found.end() :]) or label_in(line[: found.start()])
            table.append((PureWindowsPath(found[0].strip()).name, label))
    if table:
        return table
    labels, known = list(map(label_in, lines)), set(classes)
    odd = [i for i, name in enumerate(labels) if not (name in known or ANY_CLASS.fullmatch(name))]
    if odd == list(range(len(odd))) and len(labels) - len(odd) in (len(images), OFFICIAL_IMAGES):
        return _numbered(labels[len(odd) :])  # after a header
    if odd:
        raise UserError(f"{path} has the line {lines[odd[0]]!r:.60}, which is no image or class.")
    return _numbered(labels)


def _as_integer(word: str) -> str:
    """pandas may write the index 5 as 5.0, and NumPy as 5.000e+00."""
    is_number = re.fullmatch(r"\d+(\.\d+)?([eE]\+\d+)?", word)
    return f"{float(word):.0f}" if is_number and float(word).is_integer() else word


def _devkit(path: Path) -> Table:
    """The devkit counts classes from 1, in meta.mat's order, which is not the sorted one."""
    if path.name == DEVKIT:
        with archives.open_tar(path) as members:
            files = {n.name: file.read() for n, file in members if n.name in (GROUND_TRUTH, META)}
    else:
        files = {name: path.with_name(name).read_bytes() for name in (GROUND_TRUTH, META)}
    names = dict(enumerate(_wordnet_ids(files[META]), start=1))
    return _numbered([names[int(number)] for number in files[GROUND_TRUTH].split()])


def _numbered(labels: Sequence[str]) -> Table:
    return [(f"ILSVRC2012_val_{number:08}", label) for number, label in enumerate(labels, start=1)]


def _wordnet_ids(mat: bytes) -> list[str]:
    """Extract the ids such as n01440764 from a MATLAB 5 file, in order, without needing SciPy."""
    content, position = b"", MAT_HEADER_BYTES
    while position < len(mat):
        kind, size = struct.unpack_from("<II", mat, position)
        element = mat[position + 8 : (position := position + 8 + size)]
        content += zlib.decompress(element) if kind == MAT_COMPRESSED else element
    # A string follows its length in bytes: 9 if it is UTF-8, and 18 if it is UTF-16.
    texts = re.findall(rb"\x09\0\0\0(n\d{8})|\x12\0\0\0(n\0(?:\d\0){8})", content)
    return [narrow.decode() or wide.decode("utf-16-le") for narrow, wide in texts]
