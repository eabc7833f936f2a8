"""Runs the built image as an engine would, from its own settings: as PID 1, as its user, on a
read-only root with a volume, and in a network of its own. That takes root, but no engine."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE

IMAGE = os.environ.get("IMAGE", "localhost/tensord-test")
TOKEN = {"TENSORD_TOKEN": "a-token-for-the-test"}

# Takes the root, the volume, and the command that enters the root.
PREPARE = """
root=$1 volume=$2; shift 2
ip link set lo up
mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount --bind "$volume" "$root/data"
mount --bind /dev/null "$root/dev/null"
mount -t proc proc "$root/proc"
exec "$@"
"""


def output(*command):
    return subprocess.check_output(command, text=True, timeout=PATIENCE).strip()


class Container:
    def __init__(self, name, volume):
        self.config = json.loads(output("buildah", "inspect", name))["Docker"]["config"]
        self.root = Path(output("buildah", "mount", name))
        self.volume = volume
        output("cp", "-a", self.root / "data", volume)  # a new volume starts as the image's folder
        for folder in "dev", "proc":
            (self.root / folder).mkdir()
        (self.root / "dev/null").touch()

    def inside(self, root, command, variables):
        settings = self.config["Env"] + [f"{name}={text}" for name, text in variables.items()]
        chroot = [shutil.which("chroot"), "--userspec", self.config["User"], "--groups=", root]
        return ["env", "-i", *settings, *chroot, *command]

    @contextlib.contextmanager
    def start(self, *flags, **variables):
        """Yields once the daemon listens or has given up."""
        isolate = ["unshare", "--mount", "--net", "--pid", "--fork"]
        prepare = ["sh", "-ec", PREPARE, "sh", self.root, self.volume]
        daemon = self.inside(self.root, [*self.config["Entrypoint"], *flags], variables)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.variables = variables
        with subprocess.Popen(isolate + prepare + daemon, **pipes) as process:
            self.first_line = process.stdout.readline()
            if self.first_line:
                self.pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
            try:
                yield process
            finally:
                if self.first_line and process.poll() is None:
                    os.kill(self.pid, signal.SIGKILL)

    def execute(self, *command, **variables):
        """As `docker exec` does."""
        enter = ["nsenter", "--target", str(self.pid), "--mount", "--net", "--pid"]
        command = self.inside(self.root, command, self.variables | variables)
        return subprocess.run(enter + command, capture_output=True, text=True, timeout=PATIENCE)

    def tensorctl(self, *arguments):
        done = self.execute("tensorctl", *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def container(tmp_path):
    name = output("buildah", "from", "--pull-never", IMAGE)
    try:
        yield Container(name, tmp_path / "volume")
    finally:
        output("buildah", "rm", name)


def test_it_holds_two_programs_in_under_40_mb(container):
    files = [path for path in container.root.rglob("*") if path.is_file()]
    assert sorted(f.name for f in files if f.parent.name.endswith("bin")) == [
        "tensorctl",
        "tensord",
    ]
    assert sum(file.stat().st_size for file in files) < 40e6
    assert {file.stat().st_uid for file in files} == {0}
    assert (container.root / "usr/share/doc/libc6/copyright").exists()
    assert list(container.config["Volumes"]) == ["/data"]


def test_without_a_token_it_says_how_to_give_one(container):
    with container.start() as daemon:
        assert daemon.wait(PATIENCE) == 1
        assert "set TENSORD_TOKEN" in daemon.stderr.read()


def test_a_gradient_of_a_tensor_that_outlasted_a_kill(container):
    with container.start(**TOKEN):
        assert container.first_line == "listening on http://0.0.0.0:8470\n"
        container.tensorctl("put", "W", "[[1,2],[3,4]]")
    with container.start(**TOKEN):
        reply = container.tensorctl("grad", "sum((x @ W) ** 2)", "x=[[1,0]]", "--wrt", "W")
    assert reply["grads"]["W"]["data"] == [[2, 4], [0, 0]]


# PID 1 gets only the signals that it has asked for.
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_is_an_unprivileged_pid_1_that_stops_when_told(container, stop):
    with container.start(**TOKEN) as daemon:
        lines = Path(f"/proc/{container.pid}/status").read_text().splitlines()
        status = {line.split(":")[0]: line.split()[1:] for line in lines}
        assert status["NSpid"][-1] == "1"
        assert set(status["Uid"] + status["Gid"]) == {"10001"}
        assert os.statvfs(f"/proc/{container.pid}/root").f_flag & os.ST_RDONLY
        os.kill(container.pid, stop)
        assert (daemon.wait(PATIENCE), daemon.stderr.read()) == (0, "")


def test_the_health_check_follows_the_port_and_needs_no_token(container):
    form, *check = container.config["Healthcheck"]["Test"]
    assert form == "CMD"  # any other needs a shell
    with container.start("--token", "a-token-as-a-flag", TENSORD_PORT="9000"):
        assert container.execute(*check).returncode == 0
        assert container.execute(*check, TENSORD_PORT="9001").returncode == 1


def test_tensorctl_resolves_a_name_and_trusts_the_images_authorities(container):
    etc = container.root / "etc"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=tensord.test"
    output(*request.split(), "-keyout", etc / "key.pem", "-out", etc / "cert.pem")
    (etc / "key.pem").chmod(0o644)
    (etc / "hosts").write_text("127.0.0.1 tensord.test\n")
    tls = ["--tls-cert", "/etc/cert.pem", "--tls-key", "/etc/key.pem"]
    with container.start(*tls, TENSORD_URL="https://tensord.test:8470", **TOKEN):
        assert "certificate" in container.execute("tensorctl", "status").stderr
        with (etc / "ssl/certs/ca-certificates.crt").open("a") as authorities:
            authorities.write((etc / "cert.pem").read_text())
        assert container.tensorctl("run", "1 + 2")["outputs"]["out"]["data"] == 3
