import asyncio
from types import SimpleNamespace

import pytest

from exporter.sources.kube import backoff as module
from exporter.sources.kube.backoff import Backoff
from exporter.sources.kube.client import status_error
from exporter.sources.kube.settings import KubeSettings


class VirtualTime:
    """A backoff with the shipped figures, whose pauses take no time."""

    def __init__(self):
        self.now = 0
        self.backoff = Backoff(KubeSettings.backoff_initial, KubeSettings.backoff_max)

    def get_running_loop(self):
        return SimpleNamespace(time=lambda: self.now)

    async def sleep(self, seconds):
        self.now += seconds

    def pause(self, at_least=0):
        before = self.now
        asyncio.run(self.backoff.wait(at_least))
        return self.now - before


@pytest.fixture
def virtual(monkeypatch):
    monkeypatch.setattr(module, "asyncio", virtual := VirtualTime())
    return virtual


def test_pauses_double_up_to_the_maximum_with_jitter(virtual):
    jitters = [virtual.pause() / least for least in (0.8, 1.6, 3.2, 6.4, 12.8, 25.6, *[30] * 20)]
    assert 1 <= min(jitters) < max(jitters) - 0.1 < 1.9


@pytest.mark.parametrize(("quiet", "least"), [(119, 30), (121, 0.8)])
def test_two_quiet_minutes_start_it_afresh(virtual, quiet, least):
    for _ in range(8):
        virtual.pause()
    virtual.now += quiet
    assert least <= virtual.pause() <= 2 * least


@pytest.mark.parametrize(("header", "pause"), [("7", 7), ("86400", 120)])
def test_retry_after_lengthens_a_pause_within_reason(virtual, header, pause):
    assert virtual.pause(status_error(b"", 429, header).retry_after) == pause
