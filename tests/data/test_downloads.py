"""Getting data and assets, and scoring predictions against them."""

import hashlib
import http.server
import json
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dawnbench import tasks
from dawnbench.data import downloads
from dawnbench.system import UserError
from dawnbench.tasks import assets, datasets

pytestmark = pytest.mark.usefixtures("empty_home")
BATCHES = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
CONTENT = b"the real file" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


def write_cifar(folder, reverse=False):
    """Four records a batch. Each has the label of its row and a first red pixel of 200."""
    folder.mkdir(parents=True)
    for number, name in enumerate(BATCHES):
        records = np.random.default_rng(number).integers(0, 100, (4, 3073), np.uint8)
        records[:, 0], records[:, 1] = range(4), 200
        (records[::-1] if reverse else records).tofile(folder / name)
    return folder


@pytest.fixture
def server(monkeypatch):
    """A loopback server on which /a,b,c/NAME behaves as a, then as b, then as c."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            behaviour = self.path.split("/")[1].split(",")[asked.count(self.path)]
            asked.append(self.path)
            body = b"<html>" if behaviour == "page" else CONTENT
            self.send_response(int(behaviour) if behaviour.isdigit() else 200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", "/ok/file.bin")
            self.end_headers()
            self.wfile.write(body[:100] if behaviour == "cut" else body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{httpd.server_port}", asked
        httpd.shutdown()


def download(address, *behaviours):
    urls = [f"{address}/{behaviour}/file.bin" for behaviour in behaviours]
    return downloads.Download(file="file.bin", urls=urls, checksums=[f"sha256:{SHA256}"])


@pytest.mark.parametrize(
    ("sources", "requests"), [(["503,cut,ok"], 3), (["404", "ok"], 2), (["page", "ok"], 2)]
)
def test_a_download_is_retried_or_taken_from_the_second_source_once(server, sources, requests):
    address, asked = server
    for _ in range(2):
        assert downloads.fetch(download(address, *sources), "").read_bytes() == CONTENT
    assert len(asked) == requests


def test_a_file_with_another_checksum_is_not_kept(server):
    wanted = download(server[0], "page")
    with pytest.raises(UserError, match="checksum: it is a web page"):
        downloads.fetch(wanted, "")
    assert not list(wanted.path.parent.iterdir())


def test_a_download_that_stays_cut_leaves_nothing_and_the_next_one_works(server, monkeypatch):
    monkeypatch.setattr(downloads.time, "sleep", lambda _: None)
    wanted = download(server[0], "cut,cut,cut,ok")
    with pytest.raises(UserError, match="the transfer broke off"):
        downloads.fetch(wanted, "")
    assert not list(wanted.path.parent.iterdir())
    (wanted.path.parent / ".draft").write_bytes(CONTENT * 2)  # as a killed download leaves it
    assert downloads.fetch(wanted, "").read_bytes() == CONTENT
    assert list(wanted.path.parent.iterdir()) == [wanted.path]


def test_two_downloads_at_once_ask_once_and_follow_a_redirect(server):
    address, asked = server
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(downloads.fetch, [download(address, "302")] * 2, ["", ""]))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2
    assert asked == ["/302/file.bin", "/ok/file.bin"]


def test_offline_the_error_names_the_file_its_url_and_both_ways_on(cli, make_entry, offline):
    done = cli("run", make_entry(config="task: cifar10"), "runtime=local")
    assert done.status == 2
    assert "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz" in done.err
    assert "dawnbench data cifar10 --from PATH" in done.err
    assert "SMOKE=1" in done.err


def test_cifar_has_one_fingerprint_whatever_its_order_or_packaging(cli, tmp_path):
    loose = cli(
        "data", "cifar10", "--from", write_cifar(tmp_path / "a/deep/down").parents[1], "--json"
    )
    images = np.load(f"{loose.json['folder']}/train/images.npy")
    assert (images.shape, images.dtype, images[0, 0, 0, 0]) == ((20, 32, 32, 3), np.uint8, 200)
    assert images[0, 0, 0, 1:].max() < 100
    with tarfile.open(tmp_path / "cifar-10-binary.tar.gz", "w:gz") as tar:
        tar.add(write_cifar(tmp_path / "b", reverse=True), "cifar-10-batches-bin")
    packed = cli("data", "cifar10", "--from", tmp_path / "cifar-10-binary.tar.gz", "--json")
    assert packed.json["fingerprint"] == loose.json["fingerprint"]
    assert not packed.json["official"]

    with (tmp_path / "b" / "test_batch.bin").open("r+b") as batch:
        batch.write(b"\x09")
    relabelled = cli("data", "cifar10", "--from", tmp_path / "b", "--json")
    assert relabelled.json["fingerprint"] != loose.json["fingerprint"]


def test_a_damaged_copy_is_named_and_the_good_one_stays(cli, tmp_path):
    folder = write_cifar(tmp_path / "cifar")
    good = cli("data", "cifar10", "--from", folder, "--json").json
    (folder / "data_batch_2.bin").write_bytes(b"\0" * 100)
    assert "data_batch_2.bin" in cli("data", "cifar10", "--from", folder).err
    (folder / "data_batch_3.bin").unlink()
    assert "also needs data_batch_3.bin" in cli("data", "cifar10", "--from", folder).err
    (folder / "cifar-10-binary.tar.gz").write_text("<html>")
    assert "not a tar archive" in cli("data", "cifar10", "--from", folder).err
    assert cli("data", "cifar10", "--json").json == good


def test_squad_saved_on_windows_is_the_same_data(cli, write_squad):
    clean = cli("data", "squad", "--from", write_squad(), "--json").json
    for path in (folder := write_squad(folder="windows")).iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (
        cli("data", "squad", "--from", folder, "--json").json["fingerprint"] == clean["fingerprint"]
    )


def test_fields_that_a_copy_adds_do_not_reach_the_entry(cli, write_squad):
    path = write_squad() / "train-v1.1.json"
    clean = json.loads(path.read_bytes())
    path.write_bytes(path.read_bytes().replace(b'"qas"', b'"tokens": [1], "qas"'))
    folder = cli("data", "squad", "--from", path.parent, "--json").json["folder"]
    assert json.loads(Path(folder, "train", "train.json").read_bytes()) == clean


def test_the_tasks_own_data_is_no_asset():
    task = tasks.find("squad")
    dev = task.rules.downloads[1]
    declared = {"url": dev.urls[0], "sha256": dev.checksums[0].removeprefix("sha256:")}
    with pytest.raises(UserError, match="the task's own data"):
        assets.parse({"assets": {"answers": declared}}, task)


def test_the_official_copy_comes_back_without_a_download(cli, shared_data, write_squad, offline):
    cli("data", "squad", "--from", shared_data / "squad")
    assert "--official" in cli("data", "squad", "--from", write_squad()).out
    assert cli("data", "squad", "--official", "--json").json["official"]


def test_squad_is_scored_as_the_official_script_defines(cli, write_squad, tmp_path):
    cli("data", "squad", "--from", write_squad(passages=1))
    answers = {"0-red": "The  RED!", "0-green": "green and blue", "0-blue": "", "other": "x"}
    (tmp_path / "answers.json").write_text(json.dumps(answers))
    scores = cli("score", "squad", "answers.json", "--json").json
    assert scores["quality"] == pytest.approx((1 + 0.5 + 0 + 0) / 4)
    assert (scores["exact_match"], scores["missing"]) == (0.25, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[1, 2]", "all 360"), ('{"a": 1}', "no id"), ("[1,", "line 1"), (str([11] * 360), "0 to 9")],
)
def test_predictions_that_do_not_fit_are_refused(cli, tmp_path, content, cause):
    (tmp_path / "answers.json").write_text(content)
    done = cli("score", "digits", "answers.json")
    assert done.status == 2
    assert cause in done.err


@pytest.mark.parametrize(
    ("name", "exact_match", "f1"),
    [
        ("bert-ensemble", 86.20624408703878, 92.19557978351145),
        ("logistic-regression", 40.14191106906339, 50.98153647324461),
    ],
)
def test_published_predictions_get_their_published_scores(cli, shared_data, name, exact_match, f1):
    assert cli("data", "squad", "--from", shared_data / "squad", "--json").json["official"]
    scores = cli("score", "squad", shared_data / f"squad/predictions-{name}.json", "--json").json
    assert 100 * scores["quality"] == pytest.approx(f1, abs=1e-9)
    assert 100 * scores["exact_match"] == pytest.approx(exact_match, abs=1e-9)


def test_real_cifar_is_official_and_has_the_published_channel_means(cli, shared_data):
    report = cli("data", "cifar10", "--from", shared_data, "--json").json
    means = np.load(f"{report['folder']}/train/images.npy").mean(axis=(0, 1, 2))
    assert report["official"]
    assert means == pytest.approx([125.30691805, 122.95039414, 113.86538318], abs=1e-6)


def test_an_asset_is_official_only_from_the_published_file(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "vectors.zip", "w") as packed:
        packed.writestr("vectors.txt", "the 1.0\n")
    (text := tmp_path / "vectors.txt").write_text("the 2.0\n")
    known = [f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}"]
    source = downloads.Download(file=archive.name, urls=[], checksums=known, members=[text.name])
    asset = assets.FileAsset(text.name, source, allowed=True)
    published = assets.supply(asset, {archive.name: archive})
    assert (published.path.read_text(), published.record.official) == ("the 1.0\n", True)
    assert not assets.supply(asset, {text.name: text}).record.official
    assert assets.cached(asset).path.read_text() == "the 2.0\n"


def test_an_entrys_own_asset_is_mounted_and_unranks_its_training(run_entry, server, runtime):
    config = f"task: digits\nassets:\n  prior: {{url: '{server[0]}/ok/w.bin', sha256: '{SHA256}'}}"
    code = """
def load(saved):
    assert saved.assets["prior"].read_bytes().startswith(b"the real file")
    return nearest(saved.folder)
"""
    result = run_entry(code, runtime, config=config).json
    assert result["status"] == "reached"
    assert any("w.bin" in reason for reason in result["unranked_because"])


def test_two_processes_prepare_the_data_once(monkeypatch):
    task, calls = tasks.find("digits"), []
    prepare = type(task).prepare
    monkeypatch.setattr(type(task), "prepare", lambda *args: calls.append(1) or prepare(*args))
    threads = [threading.Thread(target=datasets.obtain, args=(task,)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert calls == [1]
    assert datasets.prepared(task).official
