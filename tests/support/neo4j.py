"""A real Neo4j on loopback, with a password."""

import socket
import subprocess

import neo4j

from tests.support import tools
from tests.support.ports import free_port
from tests.support.waiting import eventually

PASSWORD = "a-password-for-tests"  # pragma: allowlist secret


class Neo4j:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.uri = f"bolt://127.0.0.1:{self.port}"
        self.settings = {"NEO4J_URI": self.uri, "NEO4J_PASSWORD": PASSWORD}
        settings = {
            "server.bolt.enabled": "true",
            "server.bolt.listen_address": f"127.0.0.1:{self.port}",
            "server.http.enabled": "false",
            "server.memory.pagecache.size": "32m",
            "db.tx_log.preallocate": "false",
            "dbms.security.auth_enabled": "true",
            "dbms.usage_report.enabled": "false",
        }
        folder.mkdir()
        (folder / "neo4j.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        is_new = not (self.folder / "data").exists()
        java = [tools.java_and_maven()[0], "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xshare:auto"]
        server = ["org.neo4j.server.CommunityEntryPoint", f"--home-dir={self.folder}", f"--config-dir={self.folder}"]
        with (self.folder / "output.log").open("ab") as log:
            argv = [*java, "-cp", f"{tools.neo4j_jars()}/*", *server]
            # In a session of its own, it gets its share of a busy machine.
            self.process = subprocess.Popen(argv, env={}, stdout=log, stderr=log, start_new_session=True)
        eventually(self._listens, patience=180)
        if is_new:
            self.run(f"ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO '{PASSWORD}'", "system", "neo4j")

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "output.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def run(self, cypher, database="neo4j", password=PASSWORD):
        with neo4j.GraphDatabase.driver(self.uri, auth=("neo4j", password), notifications_min_severity="OFF") as driver:
            return [record.data() for record in driver.execute_query(cypher, database_=database).records]
