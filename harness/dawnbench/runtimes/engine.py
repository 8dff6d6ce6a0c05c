"""Reaching the Docker engine, and the operating-system image that all others are built on."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from docker.client import from_env
from docker.errors import DockerException, NotFound

from dawnbench.runtimes import pip
from dawnbench.system import UserError, console

PUBLIC_OS = "python:3.11.13-slim-bookworm"
LOCAL_OS = "dawnbench-os:bookworm"
# The SDK raises its own errors, and lets those of requests (which are OSErrors) through.
ENGINE_ERRORS = (DockerException, OSError)
ANSWER_SECONDS = 120
LABEL = "dawnbench"
"""Each of our containers has this label, whose value is the scratch folder that owns it."""

Api = Any


class Unusable(UserError):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"Docker cannot be used: {problem}. {fix}")
        self.problem, self.fix = problem, fix


def connect() -> Api:
    try:
        api = from_env(timeout=5).api
    except DockerException as error:
        if "Permission denied" in str(error):
            fix = "Run `sudo usermod -aG docker $USER`, then log in again."
            raise Unusable("you may not use the engine's socket", fix) from None
        fix = "Install Docker, or start it with `sudo systemctl start docker`."
        raise Unusable("no engine answers", fix) from None
    api.timeout = ANSWER_SECONDS
    return api


def reason(error: Exception) -> str:
    return str(getattr(error, "explanation", None) or error)


def security(info: dict[str, Any]) -> set[str]:
    """The features that are on, such as rootless, userns and selinux."""
    return {text.split(",")[0].removeprefix("name=") for text in info.get("SecurityOptions") or []}


def unlabelled(info: dict[str, Any]) -> list[str]:
    """Turn SELinux labels off, since SELinux would refuse the host's socket and files."""
    return ["label=disable"] if "selinux" in security(info) else []


def remove_containers(api: Api, is_done: Callable[[Path], bool]) -> None:
    """Remove each of our containers for whose scratch folder `is_done` is true."""
    for container in api.containers(all=True, filters={"label": LABEL}):
        if is_done(Path(container["Labels"][LABEL])):
            with suppress(*ENGINE_ERRORS):
                api.remove_container(container, force=True, v=True)


def image_id(api: Api, name: str) -> str | None:
    try:
        return str(api.inspect_image(name)["Id"])
    except NotFound:
        return None


def lines(events: Iterator[dict[str, Any]]) -> Iterator[str]:
    for event in events:
        if "errorDetail" in event or "error" in event:  # the second is deprecated
            raise pip.Failed(event.get("errorDetail", {}).get("message") or event.get("error"))
        yield event.get("stream") or f"{event.get('status', '')} {event.get('progress', '')}"


def os_image(api: Api, chosen: str | None) -> tuple[str, str]:
    """The name and id of the operating-system image, pulled if need be."""
    name = chosen or (LOCAL_OS if image_id(api, LOCAL_OS) else PUBLIC_OS)
    if not image_id(api, name):
        try:
            events = api.pull(name, stream=True, decode=True)
            pip.follow(f"Pulling {name}", lines(events), UserError)
        except (UserError, *ENGINE_ERRORS) as error:
            problem = f"the image {name} cannot be pulled ({reason(error)[:200]})"
            raise Unusable(problem, "`make base-image` makes one without a registry.") from None
    return name, str(image_id(api, name))


def bootstrap(api: Api) -> str:
    """Make the operating-system image from Debian's packages, for a machine with no registry."""
    if image_id(api, LOCAL_OS):
        return f"{LOCAL_OS} exists. To make it anew, first run `docker rmi {LOCAL_OS}`."
    if not shutil.which("mmdebstrap"):
        raise UserError("This needs `sudo apt-get install mmdebstrap debian-archive-keyring`.")
    with TemporaryDirectory() as folder:
        archive = str(Path(folder, "os.tar"))
        packages = "--include=python3,python3-venv,ca-certificates"
        console.say(f"Making {LOCAL_OS}")
        command = ["mmdebstrap", "--variant=minbase", packages, "bookworm", archive]
        if subprocess.run(command, stdout=2).returncode:
            raise UserError("mmdebstrap failed; its output above says why.")
        api.import_image_from_file(archive, *LOCAL_OS.split(":"))
    return f"Made {LOCAL_OS}. Runs now build on it."
