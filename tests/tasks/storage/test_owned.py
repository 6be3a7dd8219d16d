"""A folder of results holds one whole result, and a user's files in it are never harmed."""

import itertools
import json
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from nightcast import NightcastError
from nightcast.tasks.storage.digests import file_digest, files_in
from nightcast.tasks.storage.owned import COMMITTED, OwnedFolder, settled

FIRST = {"forecast": "1", "daily": "1", "model/a": "1", "model/old/weights": "1"}
SECOND = {"forecast": "2", "model/a": "2", "model/new/weights": "2"}
MINE = {"notes": "mine", "model/notes": "mine"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write(folder, files, owner="run"):
    with OwnedFolder(folder, owner).replacing() as draft:
        put(draft, files)


def visible(folder):
    return {name: (folder / name).read_text() for name in files_in(folder) if not name.startswith(".")}


def test_only_the_owners_unchanged_files_are_replaced(tmp_path):
    write(tmp_path, FIRST)
    put(tmp_path, MINE | {"daily": "edited"})
    write(tmp_path, SECOND)
    assert visible(tmp_path) == SECOND | MINE | {"daily": "edited"}
    assert not (tmp_path / "model" / "old").exists()


@pytest.mark.parametrize("files", [{"forecast": "edited"}, {"model/new": "a file"}, {"model/new/weights/x": "mine"}])
def test_a_users_file_in_the_way_stops_everything(tmp_path, files):
    write(tmp_path, FIRST)
    put(tmp_path, files)
    with pytest.raises(NightcastError, match="would overwrite"):
        write(tmp_path, SECOND)
    assert visible(tmp_path) == FIRST | files


def test_another_owners_files_an_input_and_a_link_are_refused(tmp_path):
    write(tmp_path / "out", FIRST)
    with pytest.raises(NightcastError, match="would overwrite"):
        write(tmp_path / "out", SECOND, owner="search")
    with pytest.raises(NightcastError, match="their input"):
        OwnedFolder(tmp_path / "out", "run").check([], [tmp_path / "out" / "daily"])
    (tmp_path / "model").symlink_to(tmp_path / "out" / "model")
    with pytest.raises(NightcastError, match="would overwrite"):
        write(tmp_path, {"model/b": "2"})


def interrupted_write(folder, count, interrupt):
    """Call `interrupt` before the count-th change to the file system."""
    calls = itertools.count()

    def watched(function):
        def call(*arguments, **keywords):
            if next(calls) == count:
                interrupt()
            return function(*arguments, **keywords)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, watched(getattr(os, name)))
        write(folder, SECOND)


def ctrl_c():
    raise KeyboardInterrupt


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def test_ctrl_c_at_any_moment_leaves_one_whole_result(tmp_path):
    seen = []
    for count in range(25):
        write(folder := tmp_path / str(count), FIRST)
        put(folder, MINE)
        try:
            interrupted_write(folder, count, ctrl_c)
        except KeyboardInterrupt:
            seen.append(visible(folder))
        assert visible(folder) in (FIRST | MINE, SECOND | MINE)
    assert FIRST | MINE in seen and SECOND | MINE in seen and len(seen) < 25


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_kill_at_any_moment_the_next_reader_finds_one_whole_result(tmp_path):
    for count in range(25):
        write(folder := tmp_path / str(count), FIRST)
        put(folder, MINE)
        process = multiprocessing.get_context("fork").Process(target=interrupted_write, args=(folder, count, kill))
        process.start()
        process.join()
        with settled(folder):
            assert visible(folder) in (FIRST | MINE, SECOND | MINE)
        write(folder, FIRST)
        assert {*files_in(folder)} == {*FIRST, *MINE, ".nightcast-run.json"}
    assert process.exitcode == 0


def test_writers_at_once_never_mix_their_files(tmp_path):
    def write_and_read(files):
        write(tmp_path, files)
        with settled(tmp_path):
            return visible(tmp_path)

    with ThreadPoolExecutor(4) as pool:
        assert all(found in (FIRST, SECOND) for found in pool.map(write_and_read, [FIRST, SECOND] * 10))


def test_a_record_cannot_reach_outside_its_folder(tmp_path):
    put(tmp_path, {"precious": "mine"})
    folder, digest = tmp_path / "gift", file_digest(tmp_path / "precious")
    record = dict.fromkeys(["../precious", str(tmp_path / "precious"), "link/precious"], digest)
    put(folder, {".nightcast-run.json": json.dumps(record), f"{COMMITTED}/.nightcast-run.json": "{}"})
    (folder / "link").symlink_to(tmp_path)
    with settled(folder):
        assert (tmp_path / "precious").read_text() == "mine"
