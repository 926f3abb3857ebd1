"""A small disk of the run's own: a tmpfs in a private mount namespace, which ends with the run's last process."""

import contextlib
import os
import shutil
import subprocess
import time

SIZE = 768 * 2**20
WHY_LEFT_OUT = "The full disk is left out: `unshare` cannot mount a tmpfs here."


def launcher(folder, size=SIZE):
    """What to put before a command, so that it has the disk at `folder`. Empty where that is not allowed."""
    mount_and_run = f'mount -t tmpfs -o size={size} chaos "$0" && exec "$@"'
    for as_root in ([], ["--map-root-user"]):
        argv = ["unshare", *as_root, "--mount", "--propagation=private", "sh", "-c", mount_and_run, str(folder)]
        if shutil.which("unshare") and subprocess.run([*argv, "true"], capture_output=True).returncode == 0:
            return argv
    return []


def is_ours(folder):
    return os.path.ismount(folder) and shutil.disk_usage(folder).total == SIZE


def keep_full(folder, seconds):
    """Whatever room the hall makes meanwhile is taken too."""
    assert is_ours(folder), f"{folder} is not the run's own disk"
    ballast, deadline = folder / "ballast", time.monotonic() + seconds
    with ballast.open("wb") as stream:
        ballast.unlink()
        while time.monotonic() < deadline:
            if free := shutil.disk_usage(folder).free:
                with contextlib.suppress(OSError):  # the hall took some of it first
                    os.posix_fallocate(stream.fileno(), os.fstat(stream.fileno()).st_size, free)
            time.sleep(0.02)
