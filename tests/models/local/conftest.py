import pytest


@pytest.fixture
def folder(tmp_path, models):
    return tmp_path / "tiny"
