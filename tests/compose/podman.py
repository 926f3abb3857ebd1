"""A Podman of our own, with all its state in one folder. Run as a program, it serves the proof."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from tenderhall.hall.embedded import engine_downloads
from tests.support import tools
from tests.support.waiting import eventually

COMPOSE = engine_downloads.Engine("docker-compose", "2", "docker-compose")
# crun rejects hybrid cgroups. The wheels stand in for the package index.
CONFIG = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
volumes = ["{folder}/wheels:/wheels:ro"]
[network]
network_backend = "netavark"
network_config_dir = "{folder}/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "{folder}/tmp"
"""


class Podman:
    def __init__(self, folder):
        (folder / "containers.conf").write_text(CONFIG.format(folder=folder))
        self.argv = ["podman", "--root", folder / "storage", "--runroot", folder / "run"]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "CONTAINERS_CONF": str(folder / "containers.conf")}
        self.env["DISABLE_HC_SYSTEMD"] = "true"

    def run(self, *arguments, **options):
        return subprocess.run([*self.argv, *arguments], env=self.env, capture_output=True, text=True, **options)

    def has(self, image):
        return self.run("image", "exists", image).returncode == 0

    def add(self, image, root, *changes):
        with subprocess.Popen(["tar", "-C", root, "-c", "."], stdout=subprocess.PIPE) as tar:
            done = self.run("import", *(f"--change={each}" for each in changes), "-", image, stdin=tar.stdout)
        assert done.returncode == 0, done.stderr

    def check_health(self, until):
        """Without systemd, Podman schedules no health check."""
        while not until.wait(2):
            for container in self.run("ps", "--quiet", "--filter=health=starting").stdout.split():
                self.run("healthcheck", "run", container)


def main(folder, *arguments):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    podman, socket, finished = Podman(folder), folder / "engine.sock", threading.Event()
    socket.unlink(missing_ok=True)
    service = subprocess.Popen([*podman.argv, "system", "service", "--time=0", f"unix://{socket}"], env=podman.env)
    threading.Thread(target=podman.check_health, args=(finished,)).start()
    try:
        eventually(socket.exists)
        env = {**os.environ, "DOCKER_HOST": f"unix://{socket}", "DOCKER_BUILDKIT": "0"}
        env["PATH"] = f"{tools.fetch(COMPOSE).parent}:{env['PATH']}"
        return subprocess.call([sys.executable, "-m", "pytest", "tests/compose/proof.py", *arguments], env=env)
    finally:
        finished.set()
        podman.run("rm", "--all", "--force", "--volumes")
        service.terminate()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
