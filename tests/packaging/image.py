"""Builds the Dockerfile without a container engine: its own lines run, with /opt moved into a folder."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.lab import guard

ROOT = Path(__file__).resolve().parents[2]
NO_BYTECODE = shutil.ignore_patterns("__pycache__")


def install(*command, cwd, **variables):
    """Run an installer, which may reach the package index but sees nothing of this checkout or its venv."""
    environment = guard.original_environment()
    for name in "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV":
        environment.pop(name, None)
    result = subprocess.run(
        command, cwd=cwd, env=environment | variables, umask=0o022, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, f"{command}:\n{result.stdout[-2000:]}\n{result.stderr[-2000:]}"
    return result.stdout


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=NO_BYTECODE)
    else:
        shutil.copy(source, target)


def copy_context(target):
    """What .dockerignore lets through. It shuts out everything and then names the exceptions."""
    first, *patterns = (ROOT / ".dockerignore").read_text().split()
    assert first == "*"
    for name in (pattern[1:] for pattern in patterns if pattern.startswith("!")):
        copy(ROOT / name, target / name)


class Image:
    """After `build`, `files` holds the last stage, and `user`, `entrypoint` and `environment` say how it runs."""

    def __init__(self, folder):
        self.folder = folder
        self.files = folder / "files"
        self.base = folder / "base"
        self.environment = {"PATH": f"{self.base}/bin:{os.defpath}", "LD_LIBRARY_PATH": f"{self.base}/lib"}
        self.user = self.entrypoint = self.cmd = self._stage = None

    def build(self):
        self._copy_interpreter()
        copy_context(self.folder / "context")
        for line in (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
            instruction, _, rest = line.replace("/opt/", f"{self.files}/opt/").partition(" ")
            if instruction not in ("", "#", "ARG", "EXPOSE"):
                getattr(self, f"_{instruction.lower()}")(rest)
        return self

    def _copy_interpreter(self):
        """Stands in for the base image: this Python with no packages and no bytecode, where any user can run it."""
        library = Path(sysconfig.get_path("stdlib"))
        left_out = shutil.ignore_patterns("__pycache__", "site-packages", "test", "tests", "idle_test", "*.a")
        shutil.copytree(library, self.base / sys.platlibdir / library.name, ignore=left_out)
        copy(Path(sys.executable).resolve(), self.base / "bin/python")
        for shared in Path(sys.base_prefix).glob("lib/libpython3*.so.*"):
            copy(shared, self.base / "lib" / shared.name)
        # Or the Dockerfile's lines would write to the real installation.
        prefix = install("python", "-c", "import sys; print(sys.prefix)", cwd=self.folder, **self.environment)
        assert Path(prefix.strip()) == self.base

    def _from(self, rest):
        if self._stage:
            self.files.rename(self.folder / self._stage)
        self._stage = rest.partition(" AS ")[2]
        self._directory = self.files
        self.files.mkdir()

    def _workdir(self, rest):
        self._directory = Path(rest)
        self._directory.mkdir(parents=True)

    def _copy(self, rest):
        *sources, target = shlex.split(rest)
        if stage := re.fullmatch("--from=(.+)", sources[0]):
            (self._directory / target).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / stage[1] / Path(sources[1]).relative_to(self.files)).rename(self._directory / target)
            return
        for source in sources:
            name = Path(source).name if target.endswith("/") else ""
            copy(self.folder / "context" / source, self._directory / target / name)

    def _run(self, rest):
        install("sh", "-c", rest, cwd=self._directory, **self.environment)

    def _env(self, rest):
        name, _, value = rest.partition("=")
        self.environment[name] = value.replace(f"${name}", self.environment.get(name, ""))

    def _user(self, rest):
        self.user = tuple(map(int, rest.split(":")))

    def _entrypoint(self, rest):
        self.entrypoint = json.loads(rest)

    def _cmd(self, rest):
        self.cmd = json.loads(rest)
