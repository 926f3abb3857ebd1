"""The sandbox has a /dev of its own, so these tests cannot keep their files in /dev/shm."""

import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def folder_on_disk():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def tmp_path(folder_on_disk):
    return Path(tempfile.mkdtemp(dir=folder_on_disk))
