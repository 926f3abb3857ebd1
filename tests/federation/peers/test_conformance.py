"""The mandatory tests of A2A's conformance kit, against a hall of real processes.

A2A_TCK names a clone of github.com/a2aproject/a2a-tck at the commit below. The kit is installed into a venv of its own.
"""

import json
import os
import subprocess
import sys
import uuid
from contextlib import suppress
from xml.etree import ElementTree

import httpx
import pytest

from tenderhall_federation.routes.a2a.parts import INLINE_BYTES
from tests.support import loopback, tools

COMMIT = "357c4a8"
KIT = os.environ.get("A2A_TCK", "")

# The agent acts out the scenario that the task's last message names.
AGENT = f"""
case "$(grep -o 'Scenario [a-z0-9-]*' | tail -n 1)" in
  *input-required*) echo 'BLOCKED: What next?' ;;
  *artifact-text*) printf 'Generated text content' ;;
  *artifact-file-url*) truncate -s {INLINE_BYTES + 1} output.txt; echo Done. ;;
  *artifact-file*) echo text > output.txt; echo Done. ;;
  *artifact-data*) echo '{{"key": "value", "count": 42}}' > output.json; echo Done. ;;
  *message-response*) printf 'Direct message response' ;;
  *) echo 'Hello from TCK' ;;
esac
"""
PASSING = 82


class _Proxy(loopback.Handler):
    """Adds the token, which the kit cannot send, and tells the agent the scenario, which the kit puts in the messageId.

    The kit also sends different messages under one messageId, which a hall takes for repeats. So each gets a new one.
    One scenario wants a message as its reply, which a hall gives only when the metadata asks for it.
    """

    def do_GET(self):  # noqa: N802
        self.answer("")

    def answer(self, body):
        with suppress(ValueError, KeyError, TypeError):
            call = json.loads(body)
            message = call["params"]["message"]
            if "text" in message["parts"][0]:
                message["parts"][0]["text"] += f" Scenario {message['messageId']}"
            if "message-response" in message["messageId"]:
                message["metadata"] = {"reply": "message"}
            message["messageId"] += f"-{uuid.uuid4().hex}"
            body = json.dumps(call)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "content-length"}
        with (
            self.server.hall.stream(self.command, self.path, content=body, headers=headers) as reply,
            suppress(OSError),
        ):
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                if name not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            with suppress(httpx.TransportError):  # The hall ends the streams that are left when it stops.
                for chunk in reply.iter_raw():
                    self.wfile.write(chunk)


def _install(prefix):
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    subprocess.run([prefix / "bin" / "pip", "install", "--quiet", KIT], check=True)


@pytest.mark.long
@pytest.mark.skipif(not KIT, reason="A2A_TCK does not name a clone of the conformance kit")
@pytest.mark.timeout(900)
def test_the_mandatory_tests_of_the_conformance_kit(new_system_hall, tmp_path):
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=KIT, text=True).startswith(COMMIT)
    python = tools.installed(f"a2a-tck-{COMMIT}", _install) / "bin" / "python"
    hall = new_system_hall().up()
    hall.add_agent(AGENT, lane="general")

    with loopback.Mock(_Proxy) as proxy:
        proxy.hall = hall.http_as(hall.client.admit_peer("kit").token)
        options = ["--sut-host", proxy.url, "--level", "must", "--", "-rs", f"--junitxml={tmp_path / 'results.xml'}"]
        subprocess.run([python, "run_tck.py", *options], cwd=KIT, env={"PATH": os.environ["PATH"]}, check=False)

    cases = list(ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
    failed = {case.get("name"): each.text for case in cases for each in case if each.tag in ("failure", "error")}
    assert failed == {}
    # The kit skips a test whose first steps go wrong, so the passes are counted too.
    assert sum(case.find("skipped") is None for case in cases) == PASSING
