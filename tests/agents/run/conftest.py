import pytest

from tests.agents.run.calc import FILES
from tests.support import toolchains
from tests.support.in_process import InProcessHall
from tests.support.repo import Repo
from tests.support.waiting import unique


@pytest.fixture(scope="package")
def hall(tmp_path_factory):
    settings = toolchains.settings() | {"SSL_CERT_DIR": "/etc/ssl/certs", "RUN_SANDBOX": ""}
    settings["RUN_SANDBOX_WRITE"] = str(tmp_path_factory.getbasetemp())  # The tests' scripts and counters are there.
    with InProcessHall(tmp_path_factory.mktemp("hall"), **settings) as shared:
        yield shared.up()


@pytest.fixture
def calc(tmp_path):
    return Repo(tmp_path / "the user's calc", FILES)


@pytest.fixture
def attempt(hall):
    """Has a paid agent run a shell script as its attempt at a tender."""
    scripts = hall.folder / unique()
    scripts.mkdir()
    agent = hall.add_paid_agent(f"cat > {scripts}/prompt; sh -e {scripts}/$TENDERHALL_TENDER", 0.01)

    def run(script, repo, title="t", **terms):
        tender = hall.client.mint(title, repo=getattr(repo, "path", repo), **{"agent": agent, "attempts": 1} | terms)
        (scripts / tender.id).write_text(script)
        hall.client.dispatch(tender.id)
        return hall.client.wait(tender.id, timeout=120)

    run.agent, run.prompt = agent, scripts / "prompt"
    return run
