"""The tasks imagenet and imagenette: their sources, their items and their scores."""

import hashlib
import io
import json
import shutil
import struct
import sys
import tarfile
import zlib

import numpy as np
import pytest
from PIL import Image

from dawnbench import tasks
from dawnbench.data import downloads
from dawnbench.system import UserError
from dawnbench.tasks import datasets
from dawnbench.tasks.imagenet import labels
from dawnbench.tasks.supply import supply
from photos import ODD, write_photo

pytestmark = pytest.mark.usefixtures("empty_home")
CLASSES = ["n01440764", "n02102040", "n03000684"]
TRUTHS = [2, 0, 1, 0]
NAMES = [f"ILSVRC2012_val_0000000{number}" for number in (1, 2, 3, 4)]
DEVKIT_ORDER = [CLASSES[1], CLASSES[2], CLASSES[0]]


@pytest.fixture
def copy(tmp_path):
    """Class folders for both splits, with what macOS leaves behind."""
    root = tmp_path / "copy"
    for index, name in enumerate(CLASSES):
        for number in range(2):
            write_photo(
                root / "train" / name / f"{number}.JPEG", colour=(80 * index, 99 * number, 0)
            )
    for number, (name, truth) in enumerate(zip(NAMES, TRUTHS, strict=True)):
        write_photo(root / "val" / CLASSES[truth] / f"{name}.JPEG", colour=(0, 9, 60 * number))
    for stray in ("train/.DS_Store", f"train/{CLASSES[0]}/._0.JPEG", "val/._a.JPEG"):
        (root / stray).write_text("stray")
    write_photo(root / "val" / "__MACOSX" / "a.JPEG")
    return root


def taken(source, task="imagenet"):
    supply(task, source, None, official=False)
    return datasets.prepared(tasks.find(task))


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def flatten(copy):
    for path in copy.glob("val/n*/*.JPEG"):
        path.rename(copy / "val" / path.name)


def devkit_files(encoding="utf-8"):
    """meta.mat has texts as MATLAB 5 stores them: a type, a length, then bytes padded to 8."""
    texts = b""
    for text in (*DEVKIT_ORDER, "a gloss that mentions n09999999", "n00001740"):
        data = text.encode(encoding)
        texts += struct.pack("<II", 16, len(data)) + data + bytes(-len(data) % 8)
    packed = zlib.compress(texts)
    return {
        "meta.mat": b"MATLAB 5.0".ljust(128) + struct.pack("<II", 15, len(packed)) + packed,
        "ILSVRC2012_validation_ground_truth.txt": b"2\n3\n1\n3\n",
    }


def tar_of(files, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def contents(folder, prefix=""):
    return {prefix + name: (folder / name).read_bytes() for name in reversed(listing(folder))}


@pytest.fixture
def tars(copy, tmp_path):
    (folder := tmp_path / "tars").mkdir()
    inner = {f"{name}.tar": tar_of(contents(copy / "train" / name)) for name in CLASSES[::-1]}
    (folder / "ILSVRC2012_img_train.tar").write_bytes(tar_of(inner))
    flat = {path.name: path.read_bytes() for path in copy.glob("val/n*/*.JPEG")}
    (folder / "ILSVRC2012_img_val.tar").write_bytes(tar_of(flat))
    devkit = {f"ILSVRC2012_devkit_t12/data/{name}": data for name, data in devkit_files().items()}
    (folder / "ILSVRC2012_devkit_t12.tar.gz").write_bytes(tar_of(devkit, "w:gz"))
    return folder


def test_the_training_split_holds_real_images_only_and_the_users_files_stay(copy, tmp_path):
    linked = copy / "train" / CLASSES[1] / "0.JPEG"
    linked.symlink_to(linked.rename(tmp_path / "elsewhere"))
    before = contents(copy)
    train = taken(tmp_path).train
    assert listing(train) == [f"{name}/{number}.JPEG" for name in CLASSES for number in (0, 1)]
    assert not any(path.is_symlink() for path in train.rglob("*"))
    assert contents(copy) == before


def test_the_tars_and_the_folders_are_the_same_data(copy, tars):
    packed, unpacked = taken(tars), taken(copy)
    assert packed.fingerprint == unpacked.fingerprint
    assert packed.validation.truths == unpacked.validation.truths == TRUTHS
    assert contents(packed.train) == contents(unpacked.train)
    assert not packed.official


@pytest.mark.parametrize(
    "files",
    [
        devkit_files(),
        devkit_files("utf-16-le"),
        {"val.txt": "".join(f"{n}.JPEG {t}\n" for n, t in zip(NAMES, TRUTHS, strict=True))},
        {"imagenet_2012_validation_synset_labels.txt": "\r\n".join(CLASSES[t] for t in TRUTHS)},
        {
            "LOC_val_solution.csv": "ImageId,PredictionString\n"
            + "".join(f"{NAMES[i]},{CLASSES[TRUTHS[i]]} 85 1 499 272\n" for i in (3, 1, 0, 2)),
            "val.txt": "".join(f"{name} {name[-1]}\n" for name in NAMES),
        },
    ],
)
def test_a_flat_validation_folder_is_labelled_by_any_usual_file(copy, files):
    flatten(copy)
    for name, content in files.items():
        (copy / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert taken(copy).validation.truths == TRUTHS


def test_ids_and_the_fingerprint_follow_content_and_labels_but_not_names(copy):
    original = copy / "val" / CLASSES[2] / f"{NAMES[0]}.JPEG"
    twin = shutil.copy(original, copy / "val" / CLASSES[0] / "z.JPEG")
    short = hashlib.sha256(original.read_bytes()).hexdigest()[:12]
    first = taken(copy)
    for path in (twin, copy / "train" / CLASSES[0] / "1.JPEG"):
        path.rename(path.with_name("0 renamed.jpg"))
    second = taken(copy)
    for validation in (first.validation, second.validation):
        truths = dict(zip(validation.ids, validation.truths, strict=True))
        assert (truths[short], truths[f"{short}-1"]) == (0, 2)
    assert first.folder != second.folder and first.fingerprint == second.fingerprint
    (copy / "train" / CLASSES[0] / "0.JPEG").rename(copy / "train" / CLASSES[1] / "moved.JPEG")
    assert taken(copy).fingerprint != first.fingerprint


def test_the_same_copy_is_prepared_once(copy, monkeypatch):
    first = taken(copy)
    monkeypatch.setattr(type(first.task), "prepare", None)
    assert taken(copy).folder == first.folder


def test_imagenette_is_downloaded_without_its_links_or_strays(copy, tmp_path, monkeypatch):
    photo = write_photo(tmp_path / "photo.JPEG").read_bytes()
    unsafe = {
        f"__MACOSX/train/{CLASSES[0]}/escaped.JPEG": photo,
        f"top/train/{CLASSES[0]}/escaped.JPEG": str(tmp_path / "photo.JPEG"),
    }
    (archive := tmp_path / "download").write_bytes(tar_of(unsafe | contents(copy, "top/"), "w:gz"))
    monkeypatch.setattr(downloads, "fetch", lambda *_: archive)
    dataset = datasets.obtain(tasks.find("imagenette"))
    assert (len(listing(dataset.train)), dataset.validation.truths) == (6, TRUTHS)
    assert not list(tmp_path.rglob("escaped.JPEG"))


def test_a_member_that_climbs_out_of_an_inner_archive_is_refused(tars, tmp_path):
    inner = tar_of({"../../../../../../escaped.JPEG": b"x"})
    (tars / "ILSVRC2012_img_train.tar").write_bytes(tar_of({"n01440764.tar": inner}))
    with pytest.raises(UserError, match=r"escaped\.JPEG' leads out of its folder"):
        taken(tars)
    assert not list(tmp_path.rglob("escaped.JPEG"))


def test_without_imagenet_the_error_names_its_files_and_the_command():
    with pytest.raises(UserError, match=r"data imagenet --from PATH.*_train.tar.*_val.tar.*devkit"):
        datasets.obtain(tasks.find("imagenet"))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


FAULTS = {
    "need labels": flatten,
    "has no label for": lambda c: (flatten(c), (c / "val.txt").write_text(f"{NAMES[0]} 2")),
    "0.JPEG in the train split": lambda c: cut(c / "train" / CLASSES[0] / "0.JPEG", 0),
    "01.JPEG is missing, cut off": lambda c: cut(next(c.glob("val/*/*01.JPEG")), -8),
    "class other, which is not among": lambda c: write_photo(c / "val" / "other" / "a.JPEG"),
    "11 classes": lambda c: [write_photo(c / "train" / f"{n}" / "a.JPEG") for n in range(8)],
    "Name one of them": lambda c: shutil.copytree(c, c.with_name("second")),
    "Looked for: imagenette2-160.tgz; or folders": lambda c: shutil.rmtree(c / "val"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_copy_is_refused_with_its_fault_and_not_kept(copy, message):
    FAULTS[message](copy)
    with pytest.raises(UserError, match=message):
        taken(copy.parent, "imagenette")
    assert datasets.prepared(tasks.find("imagenette")) is None


def test_a_cut_off_archive_is_named(tars):
    cut(tars / "ILSVRC2012_img_train.tar", 13_000)
    with pytest.raises(UserError, match=r"img_train\.tar is cut off"):
        taken(tars)


@pytest.mark.parametrize("kind", ODD)
def test_odd_files_become_rgb_items_of_224_pixels(copy, kind):
    how, rgb = ODD[kind]
    write_photo(copy / "val" / CLASSES[0] / "0.JPEG", *how)
    dataset = taken(copy)
    batch = dataset.task.presenter({})(dataset.validation.batch([0, 1]))
    assert (batch.shape, batch.dtype) == ((2, 224, 224, 3), np.uint8)
    assert np.abs(batch[0] - np.array(rgb)).max() <= 2


def test_an_item_is_the_middle_of_the_image_scaled_by_its_shorter_side(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)
    (image := Image.fromarray(pixels)).save(tmp_path / "noise.png")
    present = tasks.find("imagenet").presenter({"validation": {"resize": 32, "crop": 24}})
    scaled = np.asarray(image.resize((48, 32), Image.Resampling.BILINEAR))
    assert np.array_equal(present([tmp_path / "noise.png"])[0], scaled[4:28, 12:36])


@pytest.mark.parametrize(
    "block", [{"crop": 300}, {"crop": 0}, {"resize": 256.5}, {"resize": 9999}, {"size": 9}, True]
)
def test_a_bad_validation_block_is_refused(block):
    with pytest.raises(UserError, match="`validation` in the entry's config"):
        tasks.find("imagenet").presenter({"validation": block})


def test_a_bad_validation_block_stops_a_run_before_it_starts(run_entry):
    done = run_entry("", "runtime=local", config="task: imagenet\nvalidation: {crop: 300}")
    assert done.status == 2 and "crop is 300" in done.err


@pytest.mark.parametrize("given", [3, [1, 2, 3, 4], [0, 1, 2, 3, 10], [0.5, 1, 2, 3, 4], "01234"])
def test_a_prediction_must_be_five_class_indices(given):
    with pytest.raises(ValueError, match="five class indices from 0 to 9"):
        tasks.find("imagenette").check(given)


@pytest.mark.parametrize(("task", "quality"), [("imagenet", 0.5), ("imagenette", 0.25)])
def test_imagenet_is_scored_on_five_guesses_and_imagenette_on_the_first(cli, copy, task, quality):
    ids = taken(copy, task).validation.ids
    first, fifth, wrong = [2, 5, 6, 7, 8], [5, 6, 7, 8, 0], [5, 6, 7, 8, 9]
    (copy / "given.json").write_text(json.dumps({ids[0]: first, ids[1]: fifth, ids[2]: wrong}))
    report = cli("score", task, copy / "given.json", "--json").json
    assert (report["quality"], report["missing"]) == (quality, 1)


def test_a_new_entry_learns_the_made_up_photographs_and_its_run_verifies(cli):
    cli("new", "./mine", "--task", "imagenette")
    python = f"runtime.python={sys.executable}"
    done = cli("run", "./mine", "smoke=true", "entry.epochs=5", "runtime=local", python, "--json")
    assert done.json["inference"]["quality"] > 0.9, done.err
    assert cli("verify", done.folder).status == 0

    claimed = done.json
    claimed["task"]["official_data"] = True
    (done.folder / "result.json").write_text(json.dumps(claimed))
    assert "not checked: that the data was official" in cli("verify", done.folder).out


def test_classes_named_by_number_are_taken_by_their_names(tmp_path):
    (tmp_path / "val.txt").write_text("a.JPEG 2\nb.JPEG 10\n")
    classes = sorted(map(str, range(11)))
    assert labels.read(tmp_path / "val.txt", ["a.JPEG", "b.JPEG"], classes) == ["2", "10"]
