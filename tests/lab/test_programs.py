import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import sync_playwright

from tests.lab import programs
from tests.lab.waiting import until


def test_a_broken_program_on_path_is_passed_over_and_a_missing_one_is_named(tmp_path, monkeypatch):
    for folder, exit_code in ("broken", 1), ("working", 0):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "helm").write_text(f"#!/bin/sh\nexit {exit_code}\n")
        (tmp_path / folder / "helm").chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([f"{tmp_path}/broken", f"{tmp_path}/working"]))
    monkeypatch.setattr(programs, "CACHE", tmp_path)
    uncached_find = programs.find.__wrapped__

    assert uncached_find("helm") == tmp_path / "working/helm"
    with pytest.raises(programs.MissingProgramError, match=r"python -m tests\.lab\.programs etcd"):
        uncached_find("etcd")


def test_chromium_draws_text():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=programs.find("chromium"), args=programs.CHROMIUM_ARGS)
        page = browser.new_page()
        page.set_content("<span>Ready</span>")
        assert page.locator("span").bounding_box()["width"] > 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_child_ends_with_its_parent(ending):
    script = (
        "import os, signal; from tests.lab.processes import Process;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "child = Process(['sleep', '300'], os.devnull); print(child.pid, flush=True); child.popen.wait()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        until(lambda: child.name() == "sleep")
        parent.send_signal(ending)

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(has_ended)
