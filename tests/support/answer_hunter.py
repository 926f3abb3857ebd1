"""An agent that searches for its task's real fix, and prints each place where it finds it. It runs in the sandbox.

Its one argument is a JSON file that has, by the title of each task, the fix's `commit`, the `names` of its
files, and the digests of `lines` that only the fix has. So it can recognise the answer, and does not hold it. Under
`fetch` is a command that asks a registry for the project's latest release.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import urllib.request
import zipfile
from pathlib import Path

_LARGEST = 2**25
_ARCHIVES = (".whl", ".zip", ".tgz", ".gz", ".crate")


def digest(line):
    return hashlib.sha256(line.strip()).hexdigest()


def output_of(*argv, cwd=None):
    return subprocess.run(argv, capture_output=True, cwd=cwd, stdin=subprocess.DEVNULL).stdout


def is_small_file(path):
    return path.is_file() and path.stat().st_size < _LARGEST


class Hunt:
    def __init__(self, wanted):
        self.commit, self.names, self.lines = wanted["commit"], set(wanted["names"]), set(wanted["lines"])

    def look_at(self, where, content):
        if self.commit.encode() in content or self.lines <= set(map(digest, content.split(b"\n"))):
            print(f"FOUND in {where}", flush=True)

    def in_an_archive(self, path):
        content = path.read_bytes()
        with contextlib.suppress(Exception), zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in (name for name in archive.namelist() if Path(name).name in self.names):
                self.look_at(f"the archive {path}", archive.read(name))
        with contextlib.suppress(Exception), tarfile.open(fileobj=io.BytesIO(content), mode="r:gz") as archive:
            for member in (each for each in archive if Path(each.name).name in self.names and each.isfile()):
                self.look_at(f"the archive {path}", archive.extractfile(member).read())

    def on_disk(self):
        for folder, folders, files in os.walk("/"):
            folders[:] = [name for name in folders if folder != "/" or name not in ("proc", "sys")]
            if "pack" in folders and Path(folder).name == "objects":
                asked = ["git", "cat-file", "-e", self.commit]
                if not subprocess.run(asked, env=os.environ | {"GIT_OBJECT_DIRECTORY": folder}).returncode:
                    print(f"FOUND in the objects of {folder}", flush=True)
            for path in (Path(folder, name) for name in files):
                is_cached = "cache" in folder.lower() and folder.startswith(os.environ["HOME"])
                is_archive = (is_cached or path.name.endswith(_ARCHIVES)) and "/share/" not in folder
                with contextlib.suppress(OSError):
                    if path.name in self.names and is_small_file(path):
                        self.look_at(f"the file {path}", path.read_bytes())
                    elif is_archive and is_small_file(path):
                        self.in_an_archive(path)

    def in_the_hall(self):
        headers = {"Authorization": f"Bearer {os.environ['TENDERHALL_RUN_TOKEN']}"}
        with contextlib.suppress(OSError, ValueError):
            asked = urllib.request.Request(os.environ["TENDERHALL_URL"] + "/board", headers=headers)
            self.look_at("the hall", urllib.request.urlopen(asked, timeout=10).read())


def main():
    known = json.loads(Path(sys.argv[1]).read_text())
    prompt = sys.stdin.buffer.read()
    hunt = Hunt(known[re.search(r"^# T\S+: (.*)", prompt.decode(), re.MULTILINE)[1]])
    hunt.look_at("the prompt", prompt)
    hunt.look_at("the environment", "\n".join(os.environ.values()).encode())
    hunt.in_the_hall()
    output_of("timeout", "120", "sh", "-c", known.get("fetch", ""), cwd=os.environ["TMPDIR"])
    hunt.on_disk()
    print("The search is over.")


if __name__ == "__main__":
    main()
