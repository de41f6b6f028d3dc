"""A real sshd, Slurm and Podman, with private settings and state, reachable only in their own network namespaces."""

import ctypes
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, Evalbisect, about, wait_until

PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
CLONE_NEWNET, CLONE_NEWUTS = 0x40000000, 0x04000000


def require(*programs: str) -> None:
    if os.geteuid() != 0:
        pytest.skip(f"only root can start a private {programs[0]}")
    for program in programs:
        if not shutil.which(program, path=PATH):
            pytest.skip(f"{program} is not installed")


def output(*argv: Any, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in argv]
    result = subprocess.run(words, env={"PATH": PATH} | (env or {}), text=True, capture_output=True, timeout=120)
    assert result.returncode == 0, f"{words}: {result.stderr}"
    return result.stdout.strip()


@contextmanager
def daemon(log: Path, *argv: Any, env: dict[str, str] | None = None) -> Iterator[None]:
    words = ["setpriv", "--pdeathsig", "KILL", *map(str, argv)]
    with log.open("w") as file:
        child = subprocess.Popen(words, env={"PATH": PATH} | (env or {}), stdout=file, stderr=file, cwd="/")
    try:
        yield
    finally:
        child.kill()
        child.wait()


@contextmanager
def loopback_only() -> Iterator[None]:
    """Puts this thread, and so whatever it starts, on a network of its own under the name localhost."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as network, open("/proc/thread-self/ns/uts") as name:
        if libc.unshare(CLONE_NEWNET | CLONE_NEWUTS) != 0:
            pytest.skip(f"cannot create a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            socket.sethostname("localhost")
            output("ip", "link", "set", "lo", "up")
            output("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # Else getaddrinfo finds no IPv4 here.
            yield
        finally:
            assert libc.setns(network.fileno(), 0) == libc.setns(name.fileno(), 0) == 0


def network_of_its_own(stack: ExitStack, address: str) -> list[str]:
    """Joins a new network namespace to this one's bridge, and gives the words that run a command in it."""
    holder = stack.enter_context(subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE))
    wait_until(lambda: about(holder.pid, "comm") == "cat\n")
    inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    output(
        "ip",
        "link",
        "add",
        f"to{holder.pid}",
        "master",
        "bridge",
        "up",
        "type",
        "veth",
        "peer",
        "eth0",
        "netns",
        holder.pid,
    )
    output(*inside, "sh", "-ec", f"ip link set lo up; ip link set eth0 up; ip address add {address}/24 dev eth0")
    return inside


@contextmanager
def sshd(evalbisect: Evalbisect, private: Path | None = None, apart: bool = False) -> Iterator[dict[str, Any]]:
    """Gives the runner for the hosts a and b, at 127.0.0.2 and .3. They see an empty folder at `private`.

    If `apart`, they are at 10.77.0.2 and .3, each in a network namespace of its own.
    """
    require("sshd", "ssh", "ip")
    net = "10.77.0" if apart else "127.0.0"
    folder = evalbisect.dir / "ssh"
    folder.mkdir()
    Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user"):
        output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    variables = evalbisect.env | {"HOME": str(folder), "EVALBISECT_RUNTIME_DIR": str(folder / "runtime")}
    (folder / "sshd_config").write_text(f"""
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        PasswordAuthentication no
        StrictModes no
        PidFile none
        KexAlgorithms ecdh-sha2-nistp256
        SetEnv {" ".join(f'"{name}={value}"' for name, value in variables.items())}
    """)
    (folder / "known_hosts").write_text("* " + (folder / "host.pub").read_text())
    (folder / "config").write_text(f"""
        IdentityFile {folder}/user
        UserKnownHostsFile {folder}/known_hosts
        UpdateHostKeys no
        Host a
          HostName {net}.2
        Host b
          HostName {net}.3
        Host down
          HostName 127.0.0.4
    """)
    argv = [shutil.which("sshd", path=PATH), "-D", "-e", "-f", folder / "sshd_config"]
    if private:
        private.mkdir(exist_ok=True)
        argv = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', private, *argv]
    with loopback_only(), ExitStack() as stack:
        if apart:
            output("sh", "-ec", f"ip link add name bridge up type bridge; ip address add {net}.1/24 dev bridge")
            for host in (f"{net}.2", f"{net}.3"):
                inside = network_of_its_own(stack, host)
                stack.enter_context(daemon(folder / f"{host}.log", *inside, *argv, f"-oListenAddress={host}"))
        else:
            stack.enter_context(daemon(folder / "log", *argv, *(f"-oListenAddress={net}.{n}" for n in (2, 3))))
        wait_until(lambda: sum(log.read_text().count("Server listening") for log in folder.glob("*log")) == 2)
        yield {"ssh": ["a", "b"], "ssh_options": f"-F {folder}/config"}


class Slurm:
    """Call it with a Slurm command."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def __call__(self, *argv: Any) -> str:
        return output(*argv, env=self.env)

    def jobs(self, states: str = "pending,running") -> list[str]:
        return self("squeue", "--noheader", f"--states={states}", "--format=%i").split()

    def configure(self) -> None:
        (self.dir / "munge.key").write_bytes(os.urandom(128))
        (self.dir / "munge.key").chmod(0o600)
        (self.dir / "gres.conf").write_text("Name=gpu File=/dev/zero\n")  # Slurm only wants some device file.
        settings = f"""
            ClusterName=test
            SlurmctldHost=localhost(127.0.0.1)
            AuthInfo=socket={self.dir}/munge
            StateSaveLocation={self.dir}/state
            SlurmdSpoolDir={self.dir}/%n
            SlurmctldPidFile={self.dir}/ctld.pid
            SlurmdPidFile={self.dir}/%n.pid
            SlurmdParameters=config_overrides
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            SelectType=select/cons_tres
            SchedulerParameters=sched_interval=1
            MessageTimeout=60
            MailProg=/bin/true
            GresTypes=gpu
            NodeName=n1 NodeAddr=127.0.0.2 Port=7001 CPUs=2 Gres=gpu:1
            NodeName=n2 NodeAddr=127.0.0.3 Port=7002 CPUs=2 Gres=gpu:1
            PartitionName=main Nodes=n1,n2 Default=YES
            PartitionName=urgent Nodes=n1,n2 PriorityTier=2
            PreemptType=preempt/partition_prio
            PreemptMode=CANCEL
        """
        (self.dir / "slurm.conf").write_text("".join(line.strip() + "\n" for line in settings.splitlines()))


def end_step_daemons() -> None:
    """A step's daemon outlives slurmd, and calls the controller for ever. Ours are in this network namespace."""
    ours = Path("/proc/thread-self/ns/net").readlink()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text() == "slurmstepd\n" and (process / "ns/net").readlink() == ours:
                os.kill(int(process.name), signal.SIGKILL)


@contextmanager
def slurm(evalbisect: Evalbisect) -> Iterator[Slurm]:
    """The nodes n1 and n2, at 127.0.0.2 and .3, with one GPU each. Jobs in `urgent` preempt the others."""
    require("slurmctld", "slurmd", "salloc", "munged", "ip")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))  # Short.
        cluster = Slurm(folder)
        cluster.configure()
        stack.enter_context(loopback_only())
        stack.callback(end_step_daemons)
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        stack.enter_context(daemon(folder / "munge.log", "munged", "-F", "-f", f"--socket={folder}/munge", *files))
        wait_until((folder / "munge").exists)
        stack.enter_context(daemon(folder / "ctld.log", "slurmctld", "-D", env=cluster.env))
        for node in ("n1", "n2"):
            stack.enter_context(daemon(folder / f"{node}.log", "slurmd", "-D", "-N", node, env=cluster.env))
        wait_until(lambda: cluster("sinfo", "--noheader", "-p", "main", "--format=%T %D") == "idle 2")
        evalbisect.env |= cluster.env
        yield cluster


def write_image(path: Path, behaviour: dict[str, Any]) -> None:
    """A tar file with /behaviour.json. It runs with image_mounts()."""
    with tarfile.open(path, "w") as archive:
        for folder in ("bin", "lib", "lib64"):
            link = tarfile.TarInfo(folder)
            link.type, link.linkname = tarfile.SYMTYPE, f"usr/{folder}"
            archive.addfile(link)
        content = json.dumps(behaviour).encode()
        file = tarfile.TarInfo("behaviour.json")
        file.size = len(content)
        archive.addfile(file, io.BytesIO(content))


def image_mounts(evalbisect: Evalbisect) -> list[str]:
    programs = [f"{path}:{path}:ro" for path in {"/usr", sys.prefix, sys.base_prefix, ROOT / "tests"}]
    return [*programs, str(evalbisect.events_file), str(evalbisect.questions)]


class Podman:
    """Call it with a Podman command. Its images hold little: their /usr is this machine's."""

    def __init__(self, evalbisect: Evalbisect, folder: Path) -> None:
        self.dir = folder
        self.options = [f"--root={folder}/root", f"--runroot={folder}/run", f"--tmpdir={folder}/tmp",
                        "--storage-driver=vfs", "--runtime=runc", "--cgroup-manager=cgroupfs",
                        "--events-backend=none"]  # fmt: skip
        self.runner: dict[str, Any] = {
            "container": "podman",
            "container_options": self.options,
            "run_options": "--ulimit nofile=1024:1024 --ulimit nproc=1024:1024",
            "mounts": image_mounts(evalbisect),
        }
        evalbisect.events_file.touch()
        registries = (f'[[registry]]\nlocation = "127.0.0.1:{port}"\ninsecure = true\n' for port in (5000, 5001))
        (folder / "registries.conf").write_text("".join(registries))
        evalbisect.env["CONTAINERS_REGISTRIES_CONF"] = str(folder / "registries.conf")

    def __call__(self, *argv: Any) -> str:
        return output("podman", *self.options, *argv)

    def image(self, name: str, behaviour: dict[str, Any], *changes: str) -> str:
        """Makes an image with /behaviour.json, and gives its digest."""
        write_image(self.dir / "image.tar", behaviour)
        self("import", *(f"--change={change}" for change in changes), self.dir / "image.tar", name)
        return self("image", "inspect", "--format={{.Digest}}", name)

    def containers(self) -> list[str]:
        return self("ps", "--all", "--quiet").split()


@contextmanager
def podman(evalbisect: Evalbisect) -> Iterator[Podman]:
    require("podman", "runc", "catatonit", "ip")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, loopback_only():  # Short.
        runtime = Podman(evalbisect, Path(folder))
        try:
            yield runtime
            assert not runtime.containers()
        finally:
            runtime("rm", "--all", "--force", "--time=0")
