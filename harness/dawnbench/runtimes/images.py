"""Building an entry's image in steps. Each step's tag is a hash of its inputs, so it is reused."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from docker.types import Mount

from dawnbench.config.entries import Entry, Files, write_tree
from dawnbench.runtimes import dockerfile, engine, installs, pip, scratch
from dawnbench.runtimes.engine import Api
from dawnbench.runtimes.installs import Install
from dawnbench.system import EntryError, UserError, cache, interrupts, paths
from dawnbench.system.files import digest

PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
PINS_LABEL = "dawnbench.pins"
"""On an image that may have other pins than were asked for: the flavour that it does have."""
DEBIAN = """FROM {}
RUN apt-get update && apt-get install -y --no-install-recommends {} && rm -rf /var/lib/apt/lists/*
"""


@dataclass(frozen=True)
class Step:
    title: str
    tag: str
    make: Callable[[Api, str], Iterator[str]]
    """Takes the engine and the tag, builds the image, and yields the build's output."""
    error: type[Exception]
    advice: str = ""


def entry_steps(os_id: str, flavour: str | None, entry: Entry) -> list[Step]:
    """List the base image, requirements.txt and the Dockerfile. The entry's code is mounted."""
    steps = [_python_step(os_id, flavour)] if flavour else []
    for install in installs.of(entry, flavour) if flavour else ():
        if install.debian:
            files = {"Dockerfile": DEBIAN.format(steps[-1].tag, " ".join(install.debian)).encode()}
            title = f"Installing Debian's packages for {install.what}"
            tag = _tag("debian", *files.values())
            steps.append(Step(title, tag, partial(_build, files, {}), EntryError))
        tag = _tag(install.name, parent := steps[-1].tag, install.key)
        run_pip = partial(_install, install, entry, parent)
        steps.append(
            Step(f"Installing {install.what}", tag, run_pip, install.error, install.advice)
        )
    if text := entry.text("Dockerfile"):
        arguments = {"BASE": steps[-1].tag} if steps else {}
        copies = re.search(r"^\s*(COPY|ADD)\s", text, re.MULTILINE | re.IGNORECASE)
        files = (entry.files if copies else {}) | dockerfile.for_classic_builder(text)
        tag = _tag("entry", text, entry.source_hash if copies else "", *arguments.values())
        title = f"Building the image of {entry.name}"
        steps.append(Step(title, tag, partial(_build, files, arguments), EntryError))
    return steps


def _python_step(os_id: str, flavour: str) -> Step:
    text = (paths.DOCKER / "Dockerfile").read_bytes()
    arguments = {"OS": os_id, "COMPILER": "yes" if flavour.startswith("pytorch") else "no"}

    def build(api: Api, tag: str) -> Iterator[str]:
        files = {"Dockerfile": text, "ca.pem": pip.ca_bundle(pip.settings()).read_bytes()}
        return _build(files, arguments, api, tag)

    tag = _tag("python", text, *arguments.values())
    return Step("Building the Python image", tag, build, UserError)


def make(api: Api, steps: list[Step]) -> str:
    """Build the steps that the engine does not have yet, and return the last image's id."""
    if made := engine.image_id(api, steps[-1].tag):
        return made
    for step in steps:
        lock = paths.cache("images") / step.tag.replace(":", "-")
        build = partial(pip.follow, step.title, _output(step, api), step.error, step.advice)
        cache.ensure(lock, f"build {step.tag}", partial(engine.image_id, api, step.tag), build)
    return str(engine.image_id(api, steps[-1].tag))


def _tag(name: str, *inputs: str | bytes) -> str:
    return f"dawnbench-{name}:{digest(*inputs)[:16]}"


def _output(step: Step, api: Api) -> Iterator[str]:
    try:
        yield from step.make(api, step.tag)
    except engine.ENGINE_ERRORS as error:
        raise pip.Failed(engine.reason(error)) from None


def _proxies() -> dict[str, str]:
    return {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ}


def _network(api: Api) -> str:
    """Use the host's network, to reach a proxy or index on loopback, unless userns forbids it."""
    return "default" if "userns" in engine.security(api.info()) else "host"


def _build(files: Files, arguments: dict[str, str], api: Api, tag: str) -> Iterator[str]:
    with scratch.new() as context:
        write_tree(files, context)
        yield from engine.lines(
            api.build(
                str(context),
                tag=tag,
                buildargs=arguments | _proxies(),  # Docker keeps these out of the history
                network_mode=_network(api),
                rm=True,
                forcerm=True,
                decode=True,
            )
        )


def _install(wanted: Install, entry: Entry, parent: str, api: Api, tag: str) -> Iterator[str]:
    """Run pip in a container and commit it. Its settings are mounted, so no layer holds them."""
    install, settings = installs.available(wanted, entry), pip.settings()
    folders = pip.link_folders(settings)
    inside = {link: f"/mnt/links/{number}" for number, link in enumerate(folders)}
    for key in settings.keys() & {"find-links", "index-url", "extra-index-url"}:
        places = (inside.get(place, place) for place in settings[key].split())
        settings[key] = " ".join(place for place in places if not place.startswith("file:"))
    variables = {f"PIP_{key.upper().replace('-', '_')}": value for key, value in settings.items()}
    variables |= _proxies() | {"PIP_CERT": "/mnt/pip/ca.pem"}
    exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())
    # pip may build a package in its folder, so it works in a copy that is then deleted.
    script = f"set -e\n{exports}cp -r /mnt/pip/files /tmp/pip\n(cd /tmp/pip && {install.command})\n"
    files = {f"files/{name}": content for name, content in install.files.items()}
    files["install"] = f"{script}rm -rf /tmp/pip\n".encode()
    files["ca.pem"] = pip.ca_bundle(pip.settings()).read_bytes()
    with scratch.new() as owner:
        write_tree(files, owner / "pip")
        sources = {"/mnt/pip": owner / "pip"} | {inside[link]: at for link, at in folders.items()}
        mounts = [Mount(at, str(source), "bind", read_only=True) for at, source in sources.items()]
        host_config = api.create_host_config(
            network_mode=_network(api), mounts=mounts, security_opt=engine.unlabelled(api.info())
        )
        container = api.create_container(
            parent,
            ["sh", "/mnt/pip/install"],
            labels={engine.LABEL: str(owner)},
            host_config=host_config,
            use_config_proxy=False,
        )
        try:
            output = api.attach(container, stream=True)
            api.start(container)
            yield from (chunk.decode(errors="replace") for chunk in output)
            if status := api.wait(container)["StatusCode"]:
                raise pip.Failed(f"pip ended with status {status}")
            yield "Saving the image"
            api.timeout = None  # a CUDA layer takes minutes
            labels = {engine.LABEL: ""} | ({PINS_LABEL: install.name} if install != wanted else {})
            conf = {"Cmd": ["python3"], "Labels": labels}
            api.commit(container, *tag.split(":"), conf=conf)
        finally:
            api.timeout = engine.ANSWER_SECONDS
            with interrupts.deferred(), suppress(*engine.ENGINE_ERRORS):
                api.remove_container(container, force=True)
