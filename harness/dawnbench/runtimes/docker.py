"""The Docker runtime: each process of an entry in a locked-down container of its own."""

import os
import signal
import socket
import threading
from contextlib import suppress
from typing import Any

from docker import types
from docker.errors import DockerException

from dawnbench.config.entries import Entry
from dawnbench.config.settings import Settings
from dawnbench.machine import description, nvidia
from dawnbench.machine.nvidia import Gpu
from dawnbench.runtimes import base, engine, images, scratch
from dawnbench.runtimes.base import Environment, Launch, Mount, Process, Runtime
from dawnbench.system import UserError, console, interrupts, paths
from dawnbench.system.files import digest

MEMORY_SHARE = 0.9
PROBE_SECONDS = 120  # cuInit takes long on a machine with many GPUs
CONNECT = "import socket; socket.socket(socket.AF_UNIX).connect('socket'); print('connected')"
START_CUDA = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"
TOOLKIT_FIX = (
    "Install the NVIDIA Container Toolkit, then run "
    "`sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker`. "
    "A rootless engine needs the rootless steps of the toolkit's guide instead. Or use device=cpu."
)
STOPPED = (
    "The Docker engine stopped, or the entry's container was stopped or removed. "
    "`dawnbench doctor` checks the engine."
)


class Docker(Runtime):
    name = "docker"

    def __init__(self, settings: Settings, gpus: list[Gpu]) -> None:
        """Raises Unusable unless a container can really be run and talked to."""
        self.api = engine.connect()
        self.info = self.api.info()
        self.version = self.info["ServerVersion"]
        self.cpuset = cpuset(self.info)
        if settings.limits.memory_gib and not self.info["MemoryLimit"]:
            console.say("warning: this Docker engine cannot hold limits.memory_gib.", "yellow")
        self.os_name, self.os_id = engine.os_image(self.api, settings.runtime.base_image)
        facts = (self.info["ID"], self.version, self.os_id, self.user)
        proven = paths.cache("engines") / digest(*map(str, facts))[:16]
        if gpus or not proven.exists():  # a driver that worked can stop working, as after a reboot
            self.probe(settings, gpus)
            proven.touch()
        engine.remove_containers(self.api, paths.is_abandoned)

    @property
    def user(self) -> str:
        """The user id for containers: the caller's, which a rootless engine maps to root."""
        rootless = "rootless" in engine.security(self.info)
        return "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"

    def is_built(self, entry: Entry, flavour: str | None) -> bool:
        tag = images.entry_steps(self.os_id, flavour, entry)[-1].tag
        return engine.image_id(self.api, tag) is not None

    def build(self, entry: Entry, flavour: str | None) -> Environment:
        image_id = images.make(self.api, images.entry_steps(self.os_id, flavour, entry))
        return Image(self, image_id, flavour)

    def probe(self, settings: Settings, gpus: list[Gpu]) -> None:
        """Check that a container can reach a socket of ours, and then that it can start CUDA."""
        try:
            reached = self._output(CONNECT, settings, []) == "connected"
        except UserError as error:
            raise engine.Unusable(str(error), "The engine must run on this machine.") from None
        if not reached:
            raise engine.Unusable(
                f"a container of {self.os_name} cannot reach a socket of the host",
                "Use an image with python3, on Docker Engine and not Docker Desktop.",
            )
        if gpus and (code := self._output(START_CUDA, settings, gpus)) != "0":
            if not code.isdecimal():
                raise UserError(f"A container does not get the driver's libcuda. {TOOLKIT_FIX}")
            advice = nvidia.CUDA_ERRORS.get(int(code), "Run `nvidia-smi` to check the driver")
            raise UserError(f"CUDA does not start in a container: cuInit gives {code}. {advice}.")

    def _output(self, script: str, settings: Settings, gpus: list[Gpu]) -> str:
        """Run Python in the operating-system image, and return the last line that it prints."""
        output = bytearray()
        with scratch.new() as owner, socket.socket(socket.AF_UNIX) as listener:
            (folder := scratch.for_sockets(owner)).mkdir(0o700)
            listener.bind(f"{folder}/socket")
            listener.listen()
            launch = Launch(
                ["-c", script],
                Mount("work", folder),
                folder,
                owner,
                gpus,
                settings.limits,
                on_output=output.extend,
            )
            with interrupts.deferred():
                container = Container(self, self.os_id, launch)
                container.ended.wait(PROBE_SECONDS)
                container.stop()
        return output.decode(errors="replace").strip().rpartition("\n")[2]


def cpuset(engine_info: dict[str, Any]) -> str | None:
    """The cores for a container, if the harness is bound to some. Docker does not inherit that."""
    cores = description.own_cores()
    if len(cores) >= len(description.all_cores()):
        return None
    if not engine_info.get("CPUSet"):
        console.say(
            "warning: this Docker engine has no cpuset controller, so the entry may use every "
            f"core, and not only the {len(cores)} in the result. runtime=local keeps to those.",
            "yellow",
        )
        return None
    return ",".join(map(str, sorted(cores)))


class Image(Environment):
    def __init__(self, runtime: Docker, image_id: str, flavour: str | None) -> None:
        self._runtime = runtime
        self.identity = self.image_id = image_id
        config = runtime.api.inspect_image(image_id)["Config"]
        if flavour:
            self.flavour = (config.get("Labels") or {}).get(images.PINS_LABEL, flavour)
            self.base_image = f"{self.flavour} on {runtime.os_name} ({runtime.os_id})"
        variables = dict(variable.partition("=")[::2] for variable in config.get("Env") or [])
        self.python_path = variables.get("PYTHONPATH")

    def locate(self, mount: Mount) -> str:
        return _inside(mount)

    def launch(self, launch: Launch) -> Process:
        return Container(self._runtime, self.identity, launch)


def _inside(mount: Mount) -> str:
    return f"/dawnbench/{mount.name}"


class Container(Process):
    def __init__(self, runtime: Docker, image_id: str, launch: Launch) -> None:
        self._api = api = runtime.api
        self._id, self._owner = None, launch.owner
        limit = launch.limits.memory_gib
        self._memory = int(limit * 2**30 if limit else runtime.info["MemTotal"] * MEMORY_SHARE)
        self.ended = threading.Event()
        mounts = [
            types.Mount(_inside(mount), str(mount.path), "bind", read_only=not mount.writable)
            for mount in (launch.work, *launch.mounts)
        ]
        mounts.append(types.Mount("/tmp", str(launch.scratch), "bind"))
        if not launch.network:
            hosts = str(paths.DOCKER / "hosts")
            mounts.append(types.Mount("/etc/hosts", hosts, "bind", read_only=True))
        uuids = [gpu.uuid for gpu in launch.gpus]
        request = types.DeviceRequest(device_ids=uuids, capabilities=[["gpu"]])
        variables = launch.variables | base.cache_variables("/tmp") | scratch.mark(launch.owner)
        variables |= {
            "HOME": "/tmp",
            "USER": "entry",
            "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
        }
        # Without this, an image that asks for every GPU would get them on some engines.
        variables["NVIDIA_VISIBLE_DEVICES"] = ",".join(uuids) or "void"
        host_config = api.create_host_config(
            network_mode="host" if launch.network else "none",
            ipc_mode="private",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges", *engine.unlabelled(runtime.info)],
            # Under userns-remap, the caller's id would be a stranger's to the host's files.
            userns_mode="host" if "userns" in engine.security(runtime.info) else None,
            read_only=True,
            init=True,
            mounts=mounts,
            mem_limit=self._memory,
            memswap_limit=self._memory,
            shm_size=self._memory // 2,
            cpuset_cpus=runtime.cpuset,
            pids_limit=launch.limits.processes,
            device_requests=[request] if uuids else None,
            log_config=types.LogConfig(type="none"),
        )
        try:
            self._id = api.create_container(
                image_id,
                entrypoint=["python3", *launch.arguments],
                user=runtime.user,
                hostname="entry",
                # This skips the engine's network set-up, which is half of the start.
                network_disabled=not launch.network,
                working_dir=_inside(launch.work),
                environment=variables,
                healthcheck={"test": ["NONE"]},
                labels={engine.LABEL: str(launch.owner)},
                host_config=host_config,
                use_config_proxy=False,
            )["Id"]
            self._output = api.attach(self._id, stream=True)
            api.start(self._id)
            self.pid = api.inspect_container(self._id)["State"]["Pid"]
        except engine.ENGINE_ERRORS as error:
            self._remove()
            if not isinstance(error, DockerException):  # no answer, as opposed to a refusal
                raise UserError(STOPPED) from None
            problem = f"a container does not start ({engine.reason(error)})"
            if uuids:
                problem = f"Docker cannot use this machine's GPU: {problem}. {TOOLKIT_FIX}"
            raise UserError(problem) from None
        threading.Thread(target=self._deliver_output, args=(launch,), daemon=True).start()

    def exit(self) -> base.Exit:
        try:  # an engine that is shutting down still answers on the connections that it has
            with engine.connect() as api:
                state = api.inspect_container(self._id)["State"]
        except (engine.Unusable, *engine.ENGINE_ERRORS):
            raise UserError(STOPPED) from None
        if state["ExitCode"] == 128 + signal.SIGTERM:  # `docker stop`, or a restarted engine
            raise UserError(STOPPED)
        if state["Running"]:
            return base.STILL_RUNNING
        if state["OOMKilled"]:
            return base.out_of_memory(self._memory)
        if (status := state["ExitCode"]) - 128 in signal.valid_signals():
            return base.killed_by(status - 128)
        return base.exited(status)

    def stop(self) -> None:
        self._remove()
        if not self.ended.wait(5):  # the engine hangs
            scratch.kill(self._owner)

    def _remove(self) -> None:
        if self._id:
            with suppress(*engine.ENGINE_ERRORS):
                self._api.remove_container(self._id, force=True, v=True)

    def _deliver_output(self, launch: Launch) -> None:
        try:
            for chunk in self._output:
                launch.on_output(chunk)
            self._api.wait(self._id, timeout=None)
        except engine.ENGINE_ERRORS:  # a container outlives an engine that was killed
            scratch.kill(self._owner)
        self.ended.set()
