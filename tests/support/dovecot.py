"""A real Dovecot on loopback. Its packages are only unpacked, so the system gets no user, file or service.

Dovecot looks for its modules in /usr/lib/dovecot alone, so bubblewrap shows them there.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from imapclient import IMAPClient

from tests.support import sandbox, tools
from tests.support.ports import free_port
from tests.support.waiting import eventually

PASSWORD = 'the 1 mailbox\'s "key"'  # pragma: allowlist secret
_HAS_APT = sys.platform == "linux" and bool(shutil.which("apt-get"))
with_apt = pytest.mark.skipif(not _HAS_APT, reason="Dovecot comes from apt.")

_CONFIG = """
base_dir = /run/dovecot
state_dir = /run/dovecot
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = nobody
default_internal_group = nogroup
default_login_user = nobody
ssl_cert = <{certificate}
ssl_key = <{certificate}
auth_failure_delay = 0
mail_fsync = never
mail_max_userip_connections = 100
import_environment = LD_LIBRARY_PATH
mail_location = maildir:{folder}/mail/%n
passdb {{
  driver = passwd-file
  args = username_format=%d {folder}/users
}}
userdb {{
  driver = static
  args = uid=nobody gid=nogroup home={folder}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


@cache
def programs():
    def install(prefix):
        # The lists are apt's own copy for this download, so it needs no root.
        (prefix / "lists/partial").mkdir(parents=True, exist_ok=True)
        options = [f"Dir::State::Lists={prefix}/lists", f"Dir::Cache={prefix}/lists", "APT::Sandbox::User=root"]
        apt = ["apt-get", "-q", *(f"-o{each}" for each in options)]
        subprocess.run([*apt, "-q", "update"], check=True)
        plan = subprocess.check_output(
            [*apt, "-s", "install", "--reinstall", "--no-install-recommends", "dovecot-core", "dovecot-imapd"],
            text=True,
        )
        subprocess.run(
            [*apt, "-q", "download", *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)], cwd=prefix, check=True
        )
        for package in prefix.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, prefix], check=True)
            package.unlink()
        shutil.rmtree(prefix / "lists")

    return tools.installed("dovecot", install) if _HAS_APT else None


class Dovecot:
    """Every address at hall.test has a mailbox, and they all have one password."""

    def __init__(self, folder, certificate):
        self.folder, self.port, self.tls_port = folder, free_port(), free_port()
        (folder / "users").write_text(f"hall.test:{{PLAIN}}{PASSWORD}\n")
        config = _CONFIG.format(folder=folder, certificate=certificate, port=self.port, tls_port=self.tls_port)
        (folder / "dovecot.conf").write_text(config)

    def __enter__(self):
        usr = programs() / "usr"
        argv = [sandbox.bwrap(), "--unshare-user", "--uid", "65534", "--gid", "65534", "--unshare-pid"]
        argv += ["--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/run", "--tmpfs", "/usr/lib"]
        for each in [*(each for each in Path("/usr/lib").iterdir() if each.name != "dovecot"), usr / "lib/dovecot"]:
            argv += ["--ro-bind-try", each, f"/usr/lib/{each.name}"]
        argv += ["--ro-bind", usr / "bin", "/usr/bin", usr / "sbin/dovecot", "-F", "-c", self.folder / "dovecot.conf"]
        libraries = os.pathsep.join(map(str, usr.glob("lib/*-linux-gnu")))
        self._process = subprocess.Popen(argv, env={"LD_LIBRARY_PATH": libraries})
        eventually(lambda: self._process.poll() is not None or self._is_listening())
        assert self._process.poll() is None
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        eventually(lambda: not self._is_listening())

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextmanager
    def session(self, address):
        with IMAPClient("127.0.0.1", self.port, ssl=False) as client:
            client.login(address, PASSWORD)
            yield client
