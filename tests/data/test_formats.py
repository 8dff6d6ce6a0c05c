"""Data in the forms that people have it in, whole or damaged."""

import gzip
import io
import json
import os
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from dawnbench import tasks
from dawnbench.data import archives
from dawnbench.system import UserError, paths
from dawnbench.system.files import read_json
from dawnbench.tasks import assets, datasets
from dawnbench.tasks.supply import supply

pytestmark = pytest.mark.usefixtures("empty_home")
BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
IMAGES = np.random.default_rng(0).integers(0, 256, (12, 32, 32, 3), np.uint8)
LABELS = [*range(10), 7, 3]
SPLITS = {"train": range(10), "test": range(10, 12)}
PAGE = b"\n<!DOCTYPE html><html><title>503 Service Unavailable</title></html>"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:8428b53a\nsize 119705255\n"
GLOVE = "glove.6B.50d.txt"
VECTORS = "".join(f"{word}{' 0.5' * 50}\n" for word in ("the", "café", "\x85")).encode()


def taken(task, source):
    supply(task, source, None, official=False)
    return datasets.prepared(tasks.find(task))


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def tar_of(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return buffer.getvalue()


def parquet_of(rows):
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
    return buffer.getvalue()


def png(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def binary(planes, labels):
    return np.column_stack([np.uint8(labels), planes]).tobytes()


def python2(planes, labels):
    """As Python 2 and the NumPy of 2009 pickled a batch."""
    return b"".join(
        [
            b"\x80\x02}q\x01(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n",
            b"K\x00\x85U\x01b\x87R(K\x01K%cM\x00\x0c\x86" % len(planes),
            b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R",
            b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb",
            b"\x89T" + struct.pack("<I", planes.size) + planes.tobytes() + b"tb",
            b"U\x06labels](" + b"".join(b"K%c" % label for label in labels) + b"eu.",
        ]
    )


def python3(protocol, order):
    return lambda planes, labels: pickle.dumps(
        {"data": np.asarray(planes, order=order), "labels": labels}, protocol
    )


def batches(encode, name="cifar-10-batches-py/{}"):
    planes = IMAGES.transpose(0, 3, 1, 2).reshape(12, -1)
    return {
        name.format(batch): encode(planes[2 * n : 2 * n + 2], LABELS[2 * n : 2 * n + 2])
        for n, batch in enumerate(BATCHES)
    }


def packed(name, files):
    strays = {f"__MACOSX/{path}": b"stray" for path in files} | {"./._test_batch": b"stray"}
    return {name: gzip.compress(tar_of(files | strays))}


def pngs(names):
    return {
        f"{split}/{names[LABELS[i]]}/{i}.png": png(IMAGES[i])
        for split, members in SPLITS.items()
        for i in members
    }


def cifar_parquet(name="plain_text/{}-00000-of-00001.parquet"):
    rows = [
        {"img": {"bytes": png(i), "path": None}, "label": LABELS[n]} for n, i in enumerate(IMAGES)
    ]
    return {name.format(split): parquet_of([rows[i] for i in at]) for split, at in SPLITS.items()}


BINARY, PYTHON = batches(binary, "cifar-10-batches-bin/{}.bin"), batches(python2)
OTHER_DATA = {"imdb/train-00000-of-00001.parquet": parquet_of([{"text": "Good", "label": 1}])}
FORMS = {
    "binary archive": packed("cifar-10-binary.tar.gz", BINARY),
    "python archive": packed("cifar-10-python.tar.gz", PYTHON),
    "archive that a browser gunzipped": {"cifar-10-binary.tar.gz": tar_of(BINARY)},
    "torchvision": PYTHON,
    "pickled again": batches(python3(2, "F")),
    "pickled with buffers": batches(python3(5, "F")),
    "parquet": cifar_parquet() | OTHER_DATA,
    "converted parquet": cifar_parquet("plain_text/{}/0000.parquet"),
    "named classes": pngs(CLASSES),
    "numbered classes": pngs(range(10)),
}


def lay_out(root, files):
    """The files, among all that macOS would add to them."""
    for name, content in files.items():
        path = put(root / name, content)
        for stray in (path.with_name(f"._{path.name}"), path.with_name(".DS_Store")):
            put(stray, b"stray")
        put(root / "__MACOSX" / name, b"stray")
        put(path.parent.parent / "__MACOSX" / path.name, b"stray")
    return root


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_cifar_gives_the_same_arrays_and_fingerprint(tmp_path, form):
    dataset = taken("cifar10", lay_out(tmp_path / "a" / "given", FORMS[form]))
    assert np.array_equal(np.load(dataset.train / "images.npy"), IMAGES[:10])
    assert np.load(dataset.train / "labels.npy").tolist() == LABELS[:10]
    assert dataset.fingerprint == taken("cifar10", lay_out(tmp_path / "b", BINARY)).fingerprint


def test_an_archive_that_is_named_itself_may_have_any_name(tmp_path):
    archive = put(tmp_path / "cifar-10-python (1).tgz", gzip.compress(tar_of(PYTHON)))
    assert taken("cifar10", archive).validation.truths == [7, 3]


def test_two_revisions_in_hugging_faces_cache_are_one_copy(tmp_path):
    for number, (name, content) in enumerate(cifar_parquet().items()):
        blob = put(tmp_path / "hub" / "blobs" / str(number), content)
        for link in (tmp_path / "hub" / "snapshots" / revision / name for revision in "ab"):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(blob)
    assert taken("cifar10", tmp_path / "hub").validation.truths == [7, 3]


def test_a_pickle_that_would_run_code_is_refused_and_runs_nothing(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    trap = pickle.dumps({"data": Trap()})
    given = lay_out(tmp_path / "given", PYTHON | {"cifar-10-batches-py/data_batch_3": trap})
    with pytest.raises(UserError, match=r"data_batch_3 is refused.*would run \w+\.mkdir"):
        taken("cifar10", given)
    assert not (tmp_path / "ran").exists()
    pickle.loads(trap)
    assert (tmp_path / "ran").exists()


ARCHIVE, BATCH = "cifar-10-python.tar.gz", "cifar-10-batches-py/test_batch"
WHOLE, SHARD = FORMS["python archive"][ARCHIVE], "plain_text/test-00000-of-00001.parquet"
PARQUET, PNGS = cifar_parquet(), FORMS["named classes"]
FAULTS = [
    ({ARCHIVE: WHOLE[:9000]}, "gz is cut off"),
    ({ARCHIVE: WHOLE[:-4]}, "gz is cut off"),
    ({ARCHIVE: tar_of(PYTHON | {"readme.html": b"x"})[: 6 * 7168 + 100]}, "gz is cut off"),
    ({ARCHIVE: PAGE}, "gz is not a tar archive: it is a web page"),
    ({ARCHIVE: b""}, "gz is not a tar archive: it is empty"),
    ({ARCHIVE: tar_of({"cifar-100-python/train": b"x"})}, "not CIFAR-10: it lacks data_batch_1"),
    ({ARCHIVE: tar_of(PYTHON | {"a/../../b": b"x"})}, "'a/../../b' leads out of its folder"),
    ({ARCHIVE: tar_of(PYTHON | {"/b": b"x"})}, "'/b' leads out of its folder"),
    (PYTHON | {BATCH: PYTHON[BATCH][:-900]}, "test_batch is cut off"),
    (PYTHON | {BATCH: b"\x80\x02Nr\xff\xff\xff\x00."}, "test_batch is cut off or not CIFAR-10"),
    (PYTHON | {BATCH: python3(4, "C")(np.zeros((1, 3072), np.int8), [0])}, "not CIFAR-10"),
    (PYTHON | {BATCH: PAGE}, "test_batch is a web page"),
    (PARQUET | {SHARD: PARQUET[SHARD][:-9]}, "test-00000-of-00001.parquet is cut off"),
    (dict.fromkeys(PARQUET, POINTER), "Git LFS pointer"),
    ({SHARD: PARQUET[SHARD]}, "no parquet file of the split 'train'"),
    (cifar_parquet("{}-00001-of-00002.parquet"), "their names say that there are 2"),
    (PARQUET | cifar_parquet("copy/{}.parquet"), "Name one of them"),
    (PNGS | {"test/cat/x.png": png(IMAGES[0])[:999]}, "x.png is cut off"),
    (PNGS | {"test/cat/x.png": png(IMAGES[0, :28, :28])}, "x.png is 28 x 28, not 32 x 32"),
    (PNGS | {"test/cow/x.png": png(IMAGES[0])}, "x.png is of the class 'cow'"),
]


@pytest.mark.parametrize(("files", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_a_faulty_cifar_is_refused_with_its_cause(tmp_path, empty_home, files, cause):
    with pytest.raises(UserError, match=cause):
        taken("cifar10", lay_out(tmp_path / "given", files))
    assert not list(empty_home.glob("data/cifar10/*"))


def long_header(size):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("x" * size))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("task", "make"),
    [
        ("cifar10", lambda n: {ARCHIVE: gzip.compress(tar_of({"test_batch": bytes(n)}))}),
        ("cifar10", lambda n: {ARCHIVE: gzip.compress(tar_of({"unwanted": bytes(n)}))}),
        ("cifar10", lambda n: {ARCHIVE: gzip.compress(long_header(n))}),
        ("squad", lambda n: {"glove.6B.zip": zip_of({GLOVE: bytes(n)})}),
        (
            "cifar10",
            lambda n: dict.fromkeys(
                PARQUET, parquet_of([{"img": bytes(n // 99), "label": 0}] * 99)
            ),
        ),
    ],
)
def test_a_file_that_expands_beyond_the_limit_is_stopped(tmp_path, monkeypatch, task, make):
    monkeypatch.setattr(archives, "SPARE_BYTES", 2**20)
    with pytest.raises(UserError, match="expands beyond the limit of 20 times its size plus 1 MiB"):
        taken(task, lay_out(tmp_path / "given", make(2**21)))


def squad_rows(answered=True):
    return [
        {
            "id": f"{number}-{colour}",
            "title": "Colours",
            "context": f"Passage {number} is red green blue café",
            "question": f"Say {colour}",
            "answers": {"text": [colour] * answered, "answer_start": [start] * answered},
        }
        for number in range(2)
        for colour, start in {"red": 13, "green": 17, "blue": 23, "café": 28}.items()
    ]


def squad_parquet(rows):
    return {
        f"{split}-00000-of-00001.parquet": parquet_of(rows) for split in ("train", "validation")
    }


def test_squad_is_the_same_data_as_json_gzipped_or_parquet(write_squad, tmp_path):
    plain = taken("squad", folder := write_squad())
    for path in sorted(folder.iterdir()):
        put(path.with_suffix(".json.gz"), gzip.compress(path.read_bytes()))
        path.unlink()
        assert taken("squad", folder).fingerprint == plain.fingerprint
    nested = taken("squad", lay_out(tmp_path / "hub", squad_parquet(squad_rows()) | OTHER_DATA))
    assert (nested.fingerprint, nested.validation) == (plain.fingerprint, plain.validation)
    (article,) = read_json(nested.train / "train.json")["data"]
    assert article["paragraphs"][1]["qas"][1]["answers"] == [{"answer_start": 17, "text": "green"}]


def squad_json(content):
    return dict.fromkeys(("train-v1.1.json", "dev-v1.1.json"), content)


UNANSWERED = json.dumps({"data": [{"paragraphs": [{"context": "", "qas": [{"answers": []}]}]}]})
SQUAD_FAULTS = [
    ({"train-v2.0.json": b"{}", "dev-v2.0.json": b"{}"}, "v2.0.json is SQuAD 2.0, not 1.1"),
    (squad_json(UNANSWERED.encode()), "it is SQuAD 2.0, not 1.1"),
    (squad_parquet(squad_rows() + squad_rows(answered=False)), "it is SQuAD 2.0, not 1.1"),
    (squad_parquet([squad_rows()[0] | {"answers": "red"}]), "not in SQuAD's layout"),
    (squad_json(PAGE), "it is a web page"),
    (squad_json(UNANSWERED.encode()[:15]), "it is cut off"),
    (squad_json(gzip.compress(UNANSWERED.encode())[:-9]), "it is cut off"),
    ({GLOVE: PAGE}, "50d.txt is a web page"),
    ({GLOVE: VECTORS[:-50]}, "cut off.*line 3 is not a word and 50 numbers"),
    ({"glove.6B.zip": PAGE}, "not a zip file: it is a web page"),
    ({"glove.6B.zip": zip_of({GLOVE: VECTORS})[:-30]}, "zip is cut off"),
    ({"glove.6B.zip": zip_of({"other.txt": VECTORS})}, "holds none of glove.6B.50d.txt"),
    ({"glove.6B.zip": zip_of({f"../{GLOVE}": VECTORS})}, "leads out of its folder"),
]


@pytest.mark.parametrize(("files", "cause"), SQUAD_FAULTS, ids=[c for _, c in SQUAD_FAULTS])
def test_a_faulty_squad_or_glove_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(UserError, match=cause):
        taken("squad", lay_out(tmp_path / "given", files))


@pytest.mark.parametrize(
    "files",
    [
        {GLOVE: VECTORS},
        {GLOVE: b"\xef\xbb\xbf" + VECTORS.replace(b"\n", b"\r\n") + b"\r\n"},
        {"glove.6B.zip": zip_of({f"__MACOSX/{GLOVE}": b"stray", f"glove/{GLOVE}": VECTORS})},
    ],
    ids=["text", "saved on Windows", "zipped on macOS"],
)
def test_glove_reaches_an_entry_as_published(tmp_path, files):
    taken("squad", lay_out(tmp_path / "given", files))
    assert assets.cached(assets.allowed(tasks.find("squad"))[GLOVE]).path.read_bytes() == VECTORS


def test_glove_is_taken_from_beside_a_squad_that_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"SQuAD 2\.0"):
        taken("squad", lay_out(tmp_path / "given", {GLOVE: VECTORS, "train-v2.0.json": b"{}"}))
    assert assets.cached(assets.allowed(tasks.find("squad"))[GLOVE])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_predictions_saved_on_windows_read_as_clean_ones(tmp_path, encoding):
    path = put(tmp_path / "answers.json", '{\r\n"a": "café",\r\n"b": 3e0\r\n}'.encode(encoding))
    assert read_json(path) == {"a": "café", "b": 3}


def json_lines(rows):
    return "".join(f"{json.dumps(row)}\r\n" for row in rows).encode("utf-8-sig")


@pytest.mark.parametrize(
    ("names", "encode"),
    [
        (("train.json", "validation.json"), json_lines),  # as `Dataset.to_json` writes it
        (("squad-train.jsonl.gz", "squad-dev.jsonl.gz"), lambda r: gzip.compress(json_lines(r))),
        (("train.json", "dev.json"), lambda rows: json.dumps(rows, indent=1).encode()),
        (("train-v1.1.json", "dev-v1.1.json"), lambda rows: json.dumps({"data": rows}).encode()),
    ],
)
def test_squad_as_hugging_faces_rows_is_the_same_data(write_squad, tmp_path, names, encode):
    plain = taken("squad", write_squad())
    rows = taken("squad", lay_out(tmp_path / "rows", dict.fromkeys(names, encode(squad_rows()))))
    assert rows.folder != plain.folder
    assert (rows.fingerprint, rows.validation) == (plain.fingerprint, plain.validation)


@pytest.mark.parametrize("encode", [json_lines, lambda rows: json.dumps(rows).encode()])
def test_predictions_as_hugging_faces_rows_are_scored_by_id(cli, write_squad, tmp_path, encode):
    taken("squad", write_squad())
    answers = {"1-blue": "blue", "0-red": "red", "0-green": "red"}
    rows = [{"id": key, "prediction_text": text} for key, text in answers.items()]
    report = cli("score", "squad", put(tmp_path / "rows.json", encode(rows)), "--json").json
    assert (report["f1"], report["missing"]) == (2 / 8, 5)
    assert "one id" in cli("score", "squad", put(tmp_path / "two.json", encode(rows * 2))).err


def test_a_word2vec_header_is_left_out_of_glove_and_tells_a_cut_off_file(tmp_path):
    supply("squad", put(tmp_path / GLOVE, b"3 50\r\n" + VECTORS), None, official=False)
    task = tasks.find("squad")
    assert assets.obtain(assets.allowed(task)[GLOVE], task).path.read_bytes() == VECTORS
    with pytest.raises(UserError, match="cut off after 3 of its 4 words"):
        supply("squad", put(tmp_path / GLOVE, b"4 50\n" + VECTORS), None, official=False)


PHOTOS = [(png(image), label) for image, label in zip(IMAGES, LABELS, strict=True)]


def photo_parquet(photos):
    return parquet_of([{"image": {"bytes": b, "path": "x"}, "label": n} for b, n in photos])


def photo_shard(photos):
    samples = (
        {f"{k}.cls": b"%d" % n, f"{k}.jpg": b, f"{k}.json": b"{}"}
        for k, (b, n) in enumerate(photos)
    )
    return tar_of({name: content for sample in samples for name, content in sample.items()})


@pytest.mark.parametrize(
    ("names", "encode"),
    [
        (
            (
                "data/train-00000-of-00002",
                "data/train-00001-of-00002",
                "data/validation-00000-of-00001",
            ),
            photo_parquet,
        ),
        (
            ("imagenet1k-train-0000", "imagenet1k-train-0001", "imagenet1k-validation-00"),
            photo_shard,
        ),
        (("train/0", "train/1", "val/0"), photo_shard),
    ],
)
def test_imagenet_in_shards_is_the_same_data_as_in_class_folders(tmp_path, names, encode):
    splits = ["train"] * 10 + ["val"] * 2
    files = {f"{splits[k]}/n{n:08}/{k}.JPEG": content for k, (content, n) in enumerate(PHOTOS)}
    plain = taken("imagenet", lay_out(tmp_path / "folders", files))
    suffix = ".parquet" if encode is photo_parquet else ".tar"
    parts = (PHOTOS[4:10], PHOTOS[:4], PHOTOS[10:])
    files = {name + suffix: encode(part) for name, part in zip(names, parts, strict=True)}
    sharded = taken("imagenet", lay_out(tmp_path / "shards", files))
    assert sharded.folder != plain.folder
    assert sharded.fingerprint == plain.fingerprint
    assert sorted(sharded.validation.truths) == [3, 7]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"train-2.tar": photo_shard(PHOTOS)}, "numbered 0 to 2. Download the rest"),
        ({"train-1.tar": photo_shard(PHOTOS)[:-12000]}, "train-1.tar is cut off"),
        ({"train-1.tar": photo_shard([(PHOTOS[0][0], 1000)])}, "has 1000 for a class index"),
        ({"train-1.tar": photo_shard([(PHOTOS[0][0][:99], 1)])}, "sample 0 of .* is cut off"),
        ({"train-1.tar": tar_of({"a.cls": b"1"})}, "needs an image and a .cls file"),
    ],
)
def test_faulty_shards_are_refused_with_their_cause(tmp_path, files, cause):
    whole = dict.fromkeys(("train-0.tar", "val-0.tar"), photo_shard(PHOTOS))
    with pytest.raises(UserError, match=cause):
        taken("imagenet", lay_out(tmp_path / "shards", whole | files))


def test_a_librarys_warning_is_not_printed(cli, tmp_path, monkeypatch):
    rules = (
        (paths.CONF / "task" / "digits.yaml").read_text().replace("dawnbench.tasks.digits", "noisy")
    )
    (tmp_path / "noisy.yaml").write_text(rules)
    code = "import warnings; from dawnbench.tasks.digits import Digits; warnings.warn('old call')"
    (tmp_path / "noisy.py").write_text(code)
    monkeypatch.setenv("DAWNBENCH_TASKS", str(tmp_path))
    assert "old call" not in cli("data", "noisy").err
    monkeypatch.setenv("PYTHONWARNINGS", "default")
    assert "old call" in cli("data", "noisy").err
