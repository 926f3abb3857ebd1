from functools import partial

import pytest

from tests.support import gitea as a_gitea
from tests.support.forges import NO_POLLS, Forged
from tests.support.gitea import GiteaRepository
from tests.support.in_process import InProcessHall


@pytest.fixture(scope="package")
def gitea(tmp_path_factory):
    with a_gitea.running(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(scope="package")
def gitea_hall(tmp_path_factory, gitea):
    settings = NO_POLLS | {"FORGE_TOKENS": f"{gitea.url}={gitea.token()}", "RUN_ENV": "FORGE_TOKENS"}
    with InProcessHall(tmp_path_factory.mktemp("hall"), **settings) as hall:
        yield hall.up()


@pytest.fixture
def on_gitea(gitea_hall, gitea):
    """Makes a project whose remote is a new repository on Gitea."""
    return partial(Forged, gitea_hall, partial(GiteaRepository, gitea))
