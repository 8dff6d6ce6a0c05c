"""A real Slurm of one node, with daemons and a key of its own, that listens on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

CONFIG = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=only Nodes=localhost Default=YES
"""
# The daemons listen on the address of the host's name, so they are given a name of their own.
AS_LOCALHOST = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]


def can_start():
    return os.geteuid() == 0 and all(map(shutil.which, ("munged", "slurmctld", "slurmd")))


def wait_for(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


@contextmanager
def slurm():
    """Gives the value of SLURM_CONF."""
    with TemporaryDirectory(dir="/tmp") as name, ExitStack() as stack:
        folder = Path(name)
        (conf := folder / "slurm.conf").write_text(CONFIG.format(folder=folder, ports=_ports()))
        environment = os.environ | {"SLURM_CONF": str(conf)}

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command, env=environment))
            stack.callback(daemon.terminate)

        def ask(*command):
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        (key := folder / "munge.key").touch(0o600)
        key.write_bytes(os.urandom(128))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, "munged")
        start(*AS_LOCALHOST, "slurmctld", "-D")
        start(*AS_LOCALHOST, "slurmd", "-D")
        wait_for(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle\n", "an idle node")
        try:
            yield conf
        finally:
            ask("scancel", "--me")
            wait_for(lambda: not ask("squeue", "--noheader"), "the jobs to end")


def _ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]
