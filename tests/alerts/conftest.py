import pytest

from tests.alerts.timeline import Timeline


@pytest.fixture
def timeline(tmp_path):
    return Timeline(tmp_path)
