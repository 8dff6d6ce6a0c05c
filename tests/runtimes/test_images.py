"""Building an entry's image: what is rebuilt, and what must stay out of it."""

import base64
import http.server
import io
import json
import threading
import uuid
import zipfile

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
