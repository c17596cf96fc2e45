import pytest

from tests.lab.agent import Agent
from tests.sources.probes.probing import TOKEN


@pytest.fixture
def agent():
    with Agent() as agent:
        yield agent


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_text(TOKEN)
    return path
