import logging
import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from modelgraph.cli.terminal import on_terminal
from modelgraph.kernels import jit
from modelgraph.progress import track


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "modelgraph", "schema"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("argument", ["schema", "--help"])
def test_a_full_disk_is_told_in_a_line(argument):
    command = [sys.executable, "-m", "modelgraph", argument]
    with open("/dev/full", "w") as full:
        run = subprocess.run(command, cwd=Path(__file__).parents[2], stdout=full, stderr=subprocess.PIPE, check=False)
    assert (run.returncode, run.stderr) == (2, b"the output: cannot be written: No space left on device.\n")


def test_the_version_is_the_installed_one(cli, tmp_path, monkeypatch):
    (metadata := tmp_path / "modelgraph-9.8.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: modelgraph\nVersion: 9.8\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert cli("--version")[:2] == (0, "modelgraph 9.8\n")


def test_compiling_is_announced_once(capsys, monkeypatch):
    monkeypatch.setattr(jit.NOTICE, "told", False)
    with on_terminal():
        double = numba.njit(lambda x: 2 * x)
        assert (double(1), double(1.5)) == (2, 3)
    assert capsys.readouterr().err.count("Compiling kernels") == 1


def test_bars_are_drawn_only_for_a_terminal_and_never_on_stdout(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("TTY_COMPATIBLE", raising=False)
    for watched in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda watched=watched: watched)
        with on_terminal():
            list(track(range(3), "Counting", 3))
            logging.getLogger("modelgraph.any").info("a note")
        printed, errors = capsys.readouterr()
        assert (printed, "2/3" in errors, "a note" in errors) == ("", watched, True)
