"""The examples on a real one-node SLURM, started on loopback from a scratch folder."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

pytestmark = pytest.mark.system

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=3600
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        return first.getsockname()[1], second.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "SLURM did not start"
        time.sleep(0.2)


class Cluster:
    def __init__(self, folder):
        self.environment = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": os.pathsep.join([str(folder / "bin"), os.environ["PATH"], "/usr/sbin"]),
        }

    def ask(self, *command):
        environment = {**os.environ, **self.environment}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def jobs(self, states):
        """Each job's id, state, memory, time limit and comment, which names its rule."""
        listing = self.ask("squeue", "--noheader", f"--states={states}", "--format=%i %T %m %l %k")
        return [line.split(maxsplit=4) for line in listing.splitlines()]


@pytest.fixture
def cluster():
    # A socket's path must be short, so this is not under tmp_path.
    with tempfile.TemporaryDirectory(prefix="slurm") as scratch, ExitStack() as daemons:
        folder = Path(scratch)
        for name in ("state", "spool", "bin"):
            (folder / name).mkdir()
        host = socket.gethostname().partition(".")[0]
        settings = {"host": host, "user": getpass.getuser(), "folder": folder}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(ports=free_ports(), **settings))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        # The job-step plugin strips SLURM_CONF before it calls srun.
        (folder / "bin/srun").write_text(
            f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n'
        )
        (folder / "bin/srun").chmod(0o755)
        cluster = Cluster(folder)

        def start(*command):
            environment = {**os.environ, **cluster.environment}
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            daemons.enter_context(process)
            daemons.callback(process.terminate)

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: "idle" in cluster.ask("sinfo", "--noheader", "--format=%T"))
        daemons.callback(cluster.ask, "scancel", "--partition=main")
        yield cluster


def test_a_cluster_run_survives_a_cancelled_job_and_gives_the_local_tables(
    cluster, project, finished
):
    rows = [f"{year},{ward},{year + ward},60" for year in range(4) for ward in range(5)]
    columns = {"group": "ward", "successes": "died", "trials": "patients", "by": "year"}
    years = {"model": "binomial", "data": "years.csv", **columns}
    for checkout in (project, finished):
        (checkout / "years.csv").write_text("\n".join(["year,ward,died,patients", *rows]))
        checkout.only("rat_tumours", "simulated_lines")
        checkout.configure(lambda c: c["analyses"].update(years=years))
        checkout.configure(lambda c: c.update(recover={"replicates": 4, "spreads": [1.0]}))
    targets = ("all", "results/simulated_lines/recovery.csv")
    finished.run(*targets)

    mine = project / "results/rat_tumours/figures/mine.png"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    (project / "my python").symlink_to(sys.prefix)
    project.python, project.environment = str(project / "my python/bin/python"), cluster.environment
    # This cluster has no accounting database for the default status command to ask.
    process = project.start(*targets, "--workflow-profile=slurm", "--slurm-status-command=squeue")

    def sampling(states):
        return [job for job in cluster.jobs(states) if re.search("sample.*rat_tumours", job[4])]

    cancelled = project.wait_until(process, lambda: sampling("running"), pause=0.2)[0]
    cluster.ask("scancel", cancelled[0])
    output = project.finish(process)

    attempts = sorted(sampling("all"), key=lambda job: int(job[0]))
    assert [job[1] for job in attempts] == ["CANCELLED", "COMPLETED"]
    assert [job[3] for job in attempts] == ["20:00", "40:00"]
    memories = [int(job[2].removesuffix("M")) for job in attempts]
    assert memories[1] == pytest.approx(2 * memories[0], abs=2)
    submitted = [job[4] for job in cluster.jobs("all")]
    assert not any(re.search("cmdstan|compile|publish", comment) for comment in submitted)
    assert sum("explain" in comment for comment in submitted) == 3
    assert sum(bool(re.search("batch.*years_sample", comment)) for comment in submitted) == 2
    assert output.count(" verified  results/") == 3 and mine.read_text() == "mine"
    assert "simulated_lines/recovery.csv" in finished.tables()
    for name in ("rat_tumours", "simulated_lines", "years"):
        assert project.tables(name) == finished.tables(name) != {}
