import os
from pathlib import Path

import pytest

from trinity_sim.errors import TrinitySimError
from trinity_sim.files.writing import write_files


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.json"
    path.write_text("before")
    return path


def contents(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def test_all_files_are_written_and_nothing_else_is_left(tmp_path, old):
    old.chmod(0o640)
    write_files({old: "après", tmp_path / "new.csv": "x"})
    assert contents(tmp_path) == {"old.json": "après", "new.csv": "x"}
    assert old.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("name", "cause"), [("nowhere/a", "folder does not exist"), ("", "cannot be written")]
)
def test_one_bad_path_touches_no_file(tmp_path, old, name, cause):
    with pytest.raises(TrinitySimError, match=cause):
        write_files({old: "after", tmp_path / "new": "x", tmp_path / name: "y"})
    assert contents(tmp_path) == {"old.json": "before"}


def test_a_file_that_another_program_holds_undoes_the_earlier_ones(tmp_path, old, monkeypatch):
    replace = Path.replace

    def replace_unless_held(source, target):
        if target.name == "held":
            raise PermissionError(13, "in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_held)
    with pytest.raises(TrinitySimError, match=r"held.*in use"):
        write_files({old: "after", tmp_path / "new": "x", tmp_path / "held": "y"})
    assert contents(tmp_path) == {"old.json": "before"}


def test_a_link_is_written_through(tmp_path, old):
    link = tmp_path / "link"
    link.symlink_to(old)
    write_files({link: "after"})
    assert (link.is_symlink(), old.read_text()) == (True, "after")
    with pytest.raises(TrinitySimError, match="share this file"):
        write_files({link: "a", old: "b"})


def test_a_pipe_is_fed_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_files({pipe: "text"})
        assert (reader.read(), pipe.is_fifo()) == (b"text", True)
