"""A real Slurm of one node, on loopback, with all its files in one folder."""

import getpass
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import execute, wait_until

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def slurm_cluster(folder: Path):
    """Yields the environment in which Slurm's commands reach it."""
    key, configuration = folder / "munge.key", folder / "slurm.conf"
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    configuration.write_text(
        CONFIGURATION.format(
            host=socket.gethostname().split(".")[0],
            user=getpass.getuser(),
            folder=folder,
            controller_port=free_port(),
            node_port=free_port(),
        )
    )
    environment = {"SLURM_CONF": str(configuration)}
    with ExitStack() as stack:

        def start(daemon, *arguments):
            log = stack.enter_context(open(folder / f"{daemon}.log", "w"))
            process = subprocess.Popen(
                [f"/usr/sbin/{daemon}", *arguments],
                env=os.environ | environment,
                stdout=log,
                stderr=log,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(
            lambda: execute("sinfo", "-ho", "%t", env=environment, status=None).stdout == "idle\n"
        )
        yield environment
