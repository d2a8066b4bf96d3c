"""Two hosts, made of network namespaces, with Open MPI over TCP between them."""

import os
import shutil
import subprocess
import time

import pytest
from support import REPOSITORY, need
from watching import Watched, wait_for

ADDRESSES = ("198.18.0.1", "198.18.0.2")  # these exist only inside the namespaces
# In place of ssh: runs a command on the host with this address, under that host's own name.
# It does not see the folder `own`.
AGENT = """#!/bin/sh
name={prefix}${{1##*.}}; shift
hide="[ ! -d {folder}/own ] || mount -t tmpfs none {folder}/own"
exec ip netns exec $name unshare --uts --mount sh -c "hostname $name; $hide; $*"
"""
LONG = ["put/host/pes=2,count=64K,timing=bandwidth", "-n", "100000000"]


def ip(command):
    return subprocess.run(
        ["ip", *command.split()], check=True, capture_output=True, text=True
    ).stdout


class Hosts:
    def __init__(self, folder):
        self.folder, prefix = folder, f"st{os.getpid()}h"
        self.near, self.far = f"{prefix}1", f"{prefix}2"
        self.agent = folder / "agent"
        self.agent.write_text(AGENT.format(prefix=prefix, folder=folder))
        self.agent.chmod(0o755)

    def connect(self):
        for name in (self.near, self.far):
            ip(f"netns add {name}")
        ip(f"link add wire netns {self.near} type veth peer name wire netns {self.far}")
        for name, address in zip((self.near, self.far), ADDRESSES, strict=True):
            ip(f"-n {name} address add {address}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")

    def kill(self, name):
        for pid in ip(f"netns pids {name}").split():
            subprocess.run(["kill", "-KILL", pid], capture_output=True)

    def remove(self):
        for name in (self.near, self.far):
            self.kill(name)
            ip(f"netns delete {name}")

    def run(self, *arguments):
        launcher = (
            f"oshrun -np {{pes}} --host {ADDRESSES[0]}:2,{ADDRESSES[1]}:2 --map-by node "
            f"--bind-to none --mca plm_rsh_agent {self.agent} --mca btl self,tcp "
            "--mca mpi_yield_when_idle 1 -x UCX_TLS=tcp,self -x UCX_NET_DEVICES=wire"
        )
        options = ["--backend", "openshmem", "--launcher", launcher, "--listen", ADDRESSES[0]]
        prefix = ["ip", "netns", "exec", self.near]
        return Watched(self.folder, "run", *arguments, *options, prefix=prefix)


@pytest.fixture
def hosts(tmp_path, ompi4):
    need(os.geteuid() == 0 and shutil.which("ip"), "root and iproute2")
    hosts = Hosts(tmp_path)
    hosts.connect()
    yield hosts
    hosts.remove()


def at_work(run):
    wait_for(lambda: len(run.runners()) == 2)
    wait_for(lambda: min(sum(runner.cpu_times()[:2]) for runner in run.runners()) > 0.5)
    time.sleep(0.5)


def test_broadcast_over_two_hosts(hosts):
    run = hosts.run("broadcast", "--suite", "quick", "--pes", "4")
    assert run.finish() == 0, run.output
    report = run.report()
    assert report["environment"]["hosts"] == 2
    assert sum(result["status"] == "pass" for result in report["results"]) >= 5


def test_a_file_of_testers_that_the_other_host_lacks(hosts):
    (hosts.folder / "own").mkdir()
    path = hosts.folder / "own" / "relay.py"
    shutil.copy(REPOSITORY / "examples/shmemtest-tiny/shmemtest_tiny/relay.py", path)
    assert subprocess.run([hosts.agent, ADDRESSES[1], f"test -e {path}"]).returncode == 1
    run = hosts.run(str(path), "relay/host/pes=2")
    assert run.finish() == 0, run.output
    assert run.report()["environment"]["hosts"] == 2


def test_a_host_that_dies(hosts):
    run = hosts.run(*LONG)
    at_work(run)
    hosts.kill(hosts.far)
    assert run.finish() == 3, run.output
    (result,) = run.report()["results"]
    assert result["status"] == "error"
    assert hosts.far in result["message"]


@pytest.mark.slow
def test_a_host_that_is_cut_off(hosts):
    run = hosts.run(*LONG)
    at_work(run)
    ip(f"-n {hosts.far} link set wire down")
    assert run.finish() == 3, run.output
    (result,) = run.report()["results"]
    assert result["status"] == "error"
    assert f"PE 1 fell silent on {hosts.far}" in result["message"]
