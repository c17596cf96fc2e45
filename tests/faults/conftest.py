import pytest

from tests.faults.rig import Rig


@pytest.fixture
def rig(cluster):
    with Rig(cluster) as rig:
        yield rig
