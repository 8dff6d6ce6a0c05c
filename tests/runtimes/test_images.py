"""Building an entry's image: what is rebuilt, and what must stay out of it."""

import base64
import http.server
import io
import json
import subprocess
import threading
import uuid
import zipfile
from functools import partial

import pytest

from dawnbench.runtimes import engine

pytestmark = pytest.mark.container


@pytest.fixture
def private_index():
    """A package index on loopback that wants a password and has one new wheel."""
    name, password = f"demo{uuid.uuid4().hex}", uuid.uuid4().hex
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as packed:
        packed.writestr(f"{name}.py", "")
        info = f"{name}-1.0.dist-info"
        packed.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        packed.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        packed.writestr(f"{info}/RECORD", "")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            basic = base64.b64encode(f"user:{password}".encode()).decode()
            allowed = self.headers["Authorization"] == f"Basic {basic}"
            self.send_response(200 if allowed else 403)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            page = f'<a href="/{name}-1.0-py3-none-any.whl">wheel</a>'.encode()
            self.wfile.write(wheel.getvalue() if self.path.endswith(".whl") else page)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield name, password, f"http://user:{password}@127.0.0.1:{httpd.server_port}/simple"
        httpd.shutdown()


def test_a_private_index_is_used_and_its_password_kept_out(
    cli, make_entry, private_index, monkeypatch
):
    name, password, url = private_index
    assert cli("run", make_entry(), "runtime=docker").status == 0  # the base, from the usual index
    monkeypatch.setenv("PIP_INDEX_URL", url)
    entry = make_entry(f"import {name}")
    (entry / "requirements.txt").write_text(f"{name}==1.0\n")
    done = cli("run", entry, "runtime=docker", "--json")
    assert done.json["entry"]["packages"][name] == "1.0"

    api, image = engine.connect(), done.json["entry"]["image_id"]
    assert password not in done.out + done.err + json.dumps(api.history(image))
    assert password.encode() not in b"".join(api.get_image(image))

    (entry / "config.yaml").write_text("task: digits\nedited: true\n")
    (entry / "helper.py").write_text("edited = True\n")
    edited = cli("run", entry, "runtime=docker", "--json")
    assert edited.json["entry"]["image_id"] == image
    assert "Installing" not in edited.err
    assert "Building" not in edited.err


def test_a_dockerfile_adds_to_the_base_and_is_rebuilt_with_what_it_copies(cli, make_entry):
    entry = make_entry("print(Path('/greeting').read_text())")
    (entry / "Dockerfile").write_text("ARG BASE=dawnbench-plain\nFROM ${BASE}\nCOPY greeting /\n")
    for greeting in ("good morning", "good night"):
        (entry / "greeting").write_text(greeting)
        assert greeting in cli("run", entry, "runtime=docker", "smoke=true").err


def test_a_failed_build_shows_its_last_lines(cli, make_entry):
    entry = make_entry()
    (entry / "Dockerfile").write_text(
        "ARG BASE=dawnbench-plain\nFROM ${BASE}\nRUN expr 6 '*' 7; false\n"
    )
    done = cli("run", entry, "runtime=docker")
    assert done.status == 1
    assert "\n  42\n" in done.err


def test_doctor_finds_a_working_engine(cli):
    findings = {finding["check"]: finding["level"] for finding in cli("doctor", "--json").json}
    assert findings["Docker"] == "ok"


BASE = "ARG BASE=dawnbench-plain\nFROM ${BASE}\n"
BUILDKIT = r"""# syntax=docker/dockerfile:1
ARG BASE=dawnbench-plain
FROM ${BASE}
ARG WORD=two
RUN --mount=type=cache,target=/root/.cache \
    # a comment inside the instruction
    mkdir /opt/lib && echo "one = 1 <<3" > /opt/lib/a.py && echo $((1 <<one))
RUN <<EOF
echo "b = '$WORD'" > /opt/lib/b.py
echo "b *= 2" >> /opt/lib/b.py
EOF
RUN python3 <<-'END' > /opt/lib/c.py
	print("c = '$WORD'")
	END
COPY --link <<"EOF" /opt/lib/d.py
# RUN --mount=type=secret is only text here
d = "four"
EOF
RUN <<EOF
#!/usr/bin/env python3
open("/opt/lib/e.py", "w").write("e = 5")
EOF
ENV PYTHONPATH=/opt/lib
"""


def test_cache_mounts_heredocs_and_the_images_own_pythonpath_work(cli, make_entry):
    entry = make_entry("import a, b, c, d, e\nprint(a.one, b.b, c.c, d.d, e.e)")
    (entry / "Dockerfile").write_text(BUILDKIT)
    assert "| 8 twotwo $WORD four 5\n" in cli("run", entry, "runtime=docker", "smoke=true").err


def test_what_only_buildkit_can_do_is_named(cli, make_entry):
    entry = make_entry()
    (entry / "Dockerfile").write_text(f"{BASE}RUN --mount=type=secret,id=a true\n")
    done = cli("run", entry, "runtime=docker")
    assert done.status == 1
    assert "`RUN --mount=type=secret,id=a` needs BuildKit" in done.err


@pytest.fixture
def git_repository(tmp_path):
    """A package in a repository that is served on loopback. Yields its address at one commit."""
    (work := tmp_path / "mylib").mkdir()
    (work / "mylib.py").write_text("answer = 42")
    (work / "pyproject.toml").write_text('[project]\nname = "mylib"\nversion = "1"')
    git = ["git", "-C", work, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in ("init -q", "add .", "commit -qm first", "update-server-info"):
        subprocess.run([*git, *arguments.split()], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=work)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield f"git+http://127.0.0.1:{httpd.server_port}/.git@{commit}"
        httpd.shutdown()


def test_requirements_as_people_write_them_pass_check(
    cli, make_entry, git_repository, private_index, runtime
):
    name, _, url = private_index
    entry = make_entry(f"import mylib, {name}")
    (entry / "pins").mkdir()
    (entry / "pins" / "more.txt").write_text(f"mylib @ {git_repository}\n")
    text = f"--extra-index-url {url}\r\n{name}==1.0\r\n-r pins/more.txt\r\n"
    (entry / "requirements.txt").write_text(text, encoding="utf-16")
    done = cli("check", entry, runtime)
    assert done.status == 0, done.out + done.err


def test_a_requirement_that_changes_a_pin_of_the_base_is_noticed(cli, make_entry):
    entry = make_entry()
    (entry / "requirements.txt").write_text("scipy==1.13.1\n")  # it needs a NumPy below 2.3
    done = cli("run", entry, "runtime=docker", "smoke=true", "--json")
    installed = done.json["entry"]["packages"]["numpy"]
    assert done.json["entry"]["changed_pins"] == {"numpy": installed}
    assert f"has numpy {installed} in place of the base image's" in done.err
    assert f"Pin them with these lines:\n    numpy=={installed}\n" in cli("check", entry).out


def test_an_entry_without_requirements_changes_no_pin(cli):
    done = cli("run", "cifar10-sprint", "runtime=docker", "smoke=true", "--json")
    assert done.json["entry"]["packages"]["torch"]
    assert not done.json["entry"].get("changed_pins")


def test_check_gives_the_version_that_an_unpinned_requirement_got(cli, make_entry):
    entry = make_entry()
    (entry / "requirements.txt").write_text("six\n")
    assert "Pin them with these lines:\n    six==1." in cli("check", entry).out


def test_a_requirement_cannot_replace_the_framework_indirectly(cli, make_entry):
    entry = make_entry()
    (entry / "Dockerfile").write_text("ARG BASE=dawnbench-pytorch\nFROM ${BASE}\n")
    (entry / "requirements.txt").write_text("torchaudio==2.9.1\n")  # it needs torch 2.9.1
    done = cli("run", entry, "runtime=docker", "smoke=true")
    assert done.status == 1
    assert "The base image has torch 2.13.0" in done.err
