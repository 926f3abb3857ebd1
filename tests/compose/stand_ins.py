"""Images with the official ones' names, users and paths, made of Debian and the engines that the other tests run.

They prove our image, wiring, volumes and start order. They do not prove the official images.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tenderhall.hall.embedded import engine_downloads
from tests.compose.podman import COMPOSE, Podman
from tests.support import sandbox, tools
from tests.support.hall import ROOT

POSTGRES_ENTRY = """#!/bin/bash -e
data=/var/lib/postgresql/18/docker
if [[ ! -d $data ]]; then
  initdb --username="$POSTGRES_USER" --pwfile=<(echo "$POSTGRES_PASSWORD") --auth=scram-sha-256 --encoding=UTF8 $data
  echo 'host all all all scram-sha-256' >> $data/pg_hba.conf
fi
exec "$@" -D $data --listen_addresses='*' --unix_socket_directories=/tmp
"""
NEO4J_ENTRY = """#!/bin/bash -e
mkdir -p /tmp/conf
env | sed -n 's/^NEO4J_\\([a-z].*\\)/\\1/p' | sed 's/_/./g; s/\\.\\./_/g' > /tmp/conf/neo4j.conf
printf '%s\\n' server.default_listen_address=0.0.0.0 server.bolt.enabled=true dbms.security.auth_enabled=true \\
  server.directories.data=/data server.directories.logs=/logs >> /tmp/conf/neo4j.conf
java=(java -Xmx512m -XX:TieredStopAtLevel=1 -cp '/opt/engine/*')
[[ -d /data/dbms ]] || NEO4J_HOME=/tmp NEO4J_CONF=/tmp/conf "${java[@]}" org.neo4j.cli.AdminTool \\
  dbms set-initial-password "${NEO4J_AUTH#neo4j/}"
exec "${java[@]}" org.neo4j.server.CommunityEntryPoint --home-dir=/tmp --config-dir=/tmp/conf
"""


def named(repository):
    text = (ROOT / "Dockerfile").read_text() + (ROOT / "compose.yaml").read_text()
    return re.search(rf"(?:FROM|image:) ({repository}:\S+)", text)[1]


def debian(folder, *packages):
    if not (folder / "etc/debian_version").exists() or (folder / "debootstrap").exists():
        shutil.rmtree(folder, ignore_errors=True)
        included = [f"--include={','.join(packages)}"] * bool(packages)
        subprocess.run(
            ["debootstrap", "--variant=minbase", *included, "bookworm", folder], check=True, stdout=subprocess.DEVNULL
        )
        for cache in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):
            shutil.rmtree(folder / cache)
    return folder


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    podman = Podman(folder)
    tools.memory()
    tools.fetch(COMPOSE)
    tools.claude()
    sandbox.bwrap()
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--python-version=3.11"]
    pip += ["--dest", folder / "wheels", "--requirement", ROOT / "requirements/run.txt"]
    subprocess.run(pip, check=True)

    def add(repository, root, *changes):
        if not podman.has(named(repository)):
            podman.add(named(repository), root(), "ENV PATH=/opt/engine/bin:/opt/java/bin:/usr/sbin:/usr/bin", *changes)

    def with_engine(engine, user, *folders, entry="", java=None):
        root = folder / user
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(base, root, symlinks=True, ignore=shutil.ignore_patterns("dev"))
        shutil.copytree(engine, root / "opt/engine", symlinks=True)
        compiled_in = root / engine.relative_to("/")  # conda's programs look for their files where they were installed
        compiled_in.parent.mkdir(parents=True, exist_ok=True)
        compiled_in.symlink_to("/opt/engine")
        if java:
            shutil.copytree(java, root / "opt/java", symlinks=True)
        (root / "entry").write_text(entry)
        own = " ".join(folders)
        prepare = f"useradd -r -u 999 {user}; install -d -o {user} {own}; chmod -R a+rX /opt /root; chmod 755 /entry"
        subprocess.run(["chroot", root, "sh", "-ec", prepare], check=True)
        return root

    base = debian(folder / "debian", "python3-venv")
    add("python", lambda: base, "ENV PIP_NO_INDEX=1", "ENV PIP_FIND_LINKS=/wheels")
    add("mongo", lambda: with_engine(tools.mongod().parents[1], "mongodb", "/data/db"))
    postgres, entry = engine_downloads.POSTGRES.prefix(tools.CACHE), 'ENTRYPOINT ["/entry"]'
    add(
        "pgvector/pgvector",
        lambda: with_engine(postgres, "postgres", "/var/lib/postgresql", entry=POSTGRES_ENTRY),
        *("USER postgres", "STOPSIGNAL SIGINT", entry),
    )
    java = tools.fetch(tools.MAVEN).parents[1] / "lib/jvm"
    add(
        "neo4j",
        lambda: with_engine(tools.neo4j_jars(), "neo4j", "/data", "/logs", entry=NEO4J_ENTRY, java=java),
        *("USER neo4j", entry),
    )
    ollama = tools.fetch(tools.OLLAMA).parents[1]
    add(
        "ollama/ollama",
        lambda: with_engine(ollama, "ollama", "/root/.ollama"),
        *("ENV OLLAMA_HOST=0.0.0.0", "ENV OLLAMA_NO_CLOUD=1", 'CMD ["ollama", "serve"]'),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
