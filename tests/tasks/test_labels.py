"""The class of a photograph is right, or the cause of the doubt is named."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

from dawnbench import tasks
from dawnbench.system import UserError
from dawnbench.tasks import datasets
from dawnbench.tasks.imagenet import labels
from dawnbench.tasks.supply import supply
from photos import write_photo

pytestmark = pytest.mark.usefixtures("empty_home")
CLASSES = [f"n{number:08}" for number in range(5)]
NAMES = [f"ILSVRC2012_val_{number:08}" for number in (1, 2, 3)]
TRUTHS = [4, 0, 2]


def lines(form, truths=TRUTHS):
    rows = enumerate(zip(NAMES, truths, strict=True))
    return "".join(f"{form.format(name=n, index=t, row=row)}\n" for row, (n, t) in rows)


SERIAL, TRUE = lines("{name} {index}", [1, 2, 3]), lines("{name}.JPEG {index}")


def taken(source):
    supply("imagenet", source, None, official=False)
    return datasets.obtain(tasks.find("imagenet"))


def make(root, classes=CLASSES, files=()):
    """A copy with a flat validation folder."""
    for number, name in enumerate(classes):
        write_photo(root / "train" / name / f"{number:02}.JPEG")
    for name in NAMES:
        write_photo(root / "val" / f"{name}.JPEG")
    for name, text in dict(files).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    "files",
    [
        {"val.txt": TRUE, "ImageSets/val.txt": SERIAL},
        {"a/val.txt": SERIAL, "b/val.txt": TRUE, "c/val.txt": "other.jpg 1"},
        {"val/val.txt": TRUE},
        {"val.txt": TRUE, "LOC_val_solution.csv": lines("{name},n0000000{index} 1 2 3 4")},
    ],
)
def test_the_file_that_holds_labels_is_taken_wherever_it_lies(tmp_path, files):
    assert taken(make(tmp_path / "copy", files=files)).validation.truths == TRUTHS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SERIAL, "(?s)need labels.*val.txt counts the images.*LOC_val_solution.csv"),
        ("".join(SERIAL.splitlines(True)[::-1]), "counts the images"),
        (lines("{name} {index}", [5, 1, 3]), "count the classes from 1"),
        (lines("{name} {index}", [4, 0, 9]), "val.txt gives .*3.JPEG the class 9"),
        (f"{TRUE}{NAMES[1]}.JPEG 3", "2.JPEG both 0 and 3"),
        ("4\nunknown\n0\n2\n", "the line 'unknown'"),
        ("", "has no label for"),
    ],
)
def test_a_doubtful_label_file_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        taken(make(tmp_path / "copy", files={"val.txt": text}))


def test_label_files_that_disagree_are_both_named(tmp_path):
    files = {"a/val.txt": TRUE, "b/val.txt": lines("{name} {index}", [4, 1, 2])}
    with pytest.raises(UserError, match=r"a/val.txt says that .*2\.JPEG .*b/val.txt says"):
        taken(make(tmp_path / "copy", files=files))


@pytest.mark.parametrize(
    "content",
    [
        TRUE.replace("\n", "\r\n").encode("utf-16"),
        TRUE.encode("utf-8-sig"),
        f"My labels\n\nfile;class\n{lines('{name}.JPEG;{index};')};;\n".encode(),
        lines('"{name}.JPEG","{index}"').encode(),
        lines("C:\\my data\\val\\{name}.JPEG\t{index}.0").encode(),
        f",file,label\n{lines('{row},val/{name}.JPEG,{index}')}".encode(),
        lines("{index:.18e}").encode(),
        lines("{index},{name}").encode(),
        f"label\n{lines('{index}')}".encode(),
        lines("n0000000{index} tench, Tinca tinca").encode(),
    ],
)
def test_a_label_file_is_read_as_people_save_it(tmp_path, content):
    (tmp_path / "val.txt").write_bytes(content)
    found = labels.read(tmp_path / "val.txt", [f"{name}.JPEG" for name in NAMES], CLASSES)
    assert found == [CLASSES[truth] for truth in TRUTHS]


def test_names_may_have_spaces_and_differ_only_in_their_ending(tmp_path):
    (tmp_path / "val.txt").write_text("my a.jpg tiger shark\nmy a.png tiger\n")
    found = labels.read(tmp_path / "val.txt", ["my a.jpg", "my a.png"], ["tiger", "tiger shark"])
    assert found == ["tiger shark", "tiger"]


@pytest.mark.parametrize("flat", [False, True])
def test_the_folder_10_is_class_10_for_the_host_and_for_an_entry(tmp_path, flat):
    files = {"val.txt": lines("{name} {index}", [10, 2, 11])}
    copy = make(tmp_path / "copy", map(str, range(12)), files)
    for name, folder in zip(NAMES, ["10", "002", "11"], strict=True) if not flat else ():
        (copy / "val" / folder).mkdir()
        (copy / "val" / f"{name}.JPEG").rename(copy / "val" / folder / f"{name}.JPEG")
    dataset = taken(copy)
    assert dataset.validation.truths == [10, 2, 11]
    assert [int(path.stem) for path in sorted(dataset.train.glob("*/*"))] == list(range(12))


def test_folders_numbered_from_1_are_in_order_and_the_shift_is_said(tmp_path, capsys):
    files = {"val.txt": lines("{name} {index}", [10, 2, 12])}
    dataset = taken(make(tmp_path / "copy", map(str, range(1, 13)), files))
    assert dataset.validation.truths == [9, 1, 11]
    assert "the folder 1 is class 0" in capsys.readouterr().err


LAYOUTS = {
    "indices of the classes are in doubt: empty": lambda c: (c / "train" / "empty").mkdir(),
    "outside them: loose.JPEG": lambda c: write_photo(c / "train" / "loose.JPEG"),
    "such as n00000001, and outside": lambda c: write_photo(c / "val" / CLASSES[1] / "a.JPEG"),
    "within a class's": lambda c: write_photo(c / "train" / CLASSES[1] / "more" / "a.JPEG"),
    "01 and 1 name one class": lambda c: [write_photo(c / f"train/{n}/a.png") for n in ("1", "01")],
}


@pytest.mark.parametrize("cause", LAYOUTS)
def test_a_layout_that_leaves_a_class_in_doubt_is_named(tmp_path, cause):
    LAYOUTS[cause](copy := make(tmp_path / "copy", files={"val.txt": TRUE}))
    with pytest.raises(UserError, match=cause):
        taken(copy)


def noise(kind):
    pixels = np.random.default_rng(0).integers(256, size=(90, 120, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("zeros", [0, 50_000])
def test_every_cut_off_training_image_is_named(tmp_path, kind, zeros):
    copy, whole = make(tmp_path / "copy", files={"val.txt": TRUE}), noise(kind)
    for name in CLASSES[1:3]:
        (copy / "train" / name / "cut.JPEG").write_bytes(whole[: len(whole) // 2] + bytes(zeros))
    with pytest.raises(UserError, match=r"^n00000001/cut\.JPEG, n00000002/cut\.JPEG in the train"):
        taken(copy)


def test_whole_pixels_are_taken_quietly_and_counted_whatever_surrounds_them(cli, tmp_path):
    copy = make(tmp_path / "copy", files={"val.txt": TRUE})
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 2, 0, 4, 638976, 40) + b"\1\2"
    odd = b"\xff\xd8\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + noise("JPEG")[20:]
    (copy / "val" / f"{NAMES[0]}.JPEG").write_bytes(odd)
    for name, tail in (("a", b"a camera's notes"), ("b", bytes(99))):
        (copy / "train" / CLASSES[0] / f"{name}.JPEG").write_bytes(odd + tail)
    done = cli("data", "imagenet", "--from", copy)
    assert "Warning" not in done.err
    assert "--official" not in done.out  # ImageNet cannot be downloaded
    assert "classes 5 training 7 items validation 3 items" in " ".join(done.out.split())


def test_the_counts_of_digits_are_reported():
    counts = supply("digits", None, None, official=False)["counts"]
    assert counts == {"classes": 10, "training": 1437, "validation": 360}
