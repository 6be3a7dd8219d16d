import gzip
import hashlib
import io
import logging
import sys
import tempfile
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from readings import read, series

from nightcast import NightcastError
from nightcast.data_contracts.errors import TransientError
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import stage
from nightcast.tasks.datasets import transfer
from nightcast.tasks.datasets.downloads import DATASETS, Dataset, locate
from nightcast.tasks.ingest.stage import ingest

TABLE = b"time,y\n1,5\n2,6\n"


def archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as out:
        for name, content in members.items():
            out.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A local server's address, and the paths that it was asked for."""
    inner = archive({"../site_a.csv": TABLE, "other.csv": b"no"})
    nested, page, asked = archive({"inner.zip": inner}), {"Content-Type": "text/html"}, []
    answers = {
        "/table.csv": (200, {"Content-Length": len(TABLE)}, TABLE),
        "/moved.csv": (302, page | {"Location": "/table.csv"}, b""),
        "/nested.zip": (200, {}, nested),
        "/cut.csv": (200, {"Content-Length": len(TABLE) + 9}, TABLE),
        "/cut.zip": (200, {}, nested[:30]),
        "/large.csv": (200, {}, TABLE * 1000),
        "/login.csv": (200, page, b"<html>"),
        "/gone.csv": (404, page, b""),
        "/private.csv": (403, page, b""),
        "/busy.csv": (429, page, b""),
        "/down.csv": (503, page, b""),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path == "/slow.csv":
                time.sleep(1)
            if self.path not in answers:
                return
            welcome = self.headers["User-Agent"].startswith("Nightcast/")
            status, headers, body = answers[self.path if welcome else "/private.csv"]
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NIGHTCAST_DATA", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_data_set_is_downloaded_once(publisher, monkeypatch):
    url, asked = publisher
    checksum = f"md5:{hashlib.md5(TABLE).hexdigest()}"
    monkeypatch.setitem(DATASETS, "mock", Dataset(("mock/table.csv.gz",), f"{url}/table.csv", checksum))
    assert gzip.decompress(locate("mock").read_bytes()) == TABLE
    assert series(read("dataset:mock")) == series(read("dataset:mock/table")) == {"y": [5, 6]}
    assert asked == ["/table.csv"]


def test_a_nested_archive_is_unpacked_into_its_own_folder(publisher, monkeypatch, tmp_path):
    monkeypatch.setitem(DATASETS, "mock", Dataset(("mock/sites",), f"{publisher[0]}/nested.zip", members="site_*.csv"))
    assert series(read("dataset:mock")) == {"y": [5, 6]}
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "mock/sites/site_a.csv.gz"]


@pytest.mark.parametrize(
    ("name", "words", "may_pass"),
    [
        ("gone.csv", "status 404", False),
        ("private.csv", "status 403", False),
        ("login.csv", "a web page", False),
        ("large.csv", "the limit", False),
        ("table.csv", "checksum", False),
        ("busy.csv", "status 429", True),
        ("down.csv", "status 503", True),
        ("cut.csv", "Could not download", True),
        ("cut.zip", "whole archive", True),
        ("silent.csv", "Could not download", True),
        ("slow.csv", "Could not download", True),
    ],
)
def test_a_failed_download_leaves_nothing(publisher, monkeypatch, tmp_path, name, words, may_pass):
    checksum = None if name.endswith(".zip") else "md5:0"
    monkeypatch.setitem(DATASETS, "mock", Dataset((name,), f"{publisher[0]}/{name}", checksum))
    monkeypatch.setattr(transfer, "MAX_BYTES", 1000)
    if name == "slow.csv":
        monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(NightcastError, match=words) as caught:
        locate("mock")
    assert isinstance(caught.value, TransientError) == may_pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "tries"), [("down.csv", 3), ("gone.csv", 1)])
def test_the_stage_asks_again_only_if_the_fault_may_pass(publisher, monkeypatch, name, tries):
    url, asked = publisher
    monkeypatch.setitem(DATASETS, "mock", Dataset((name,), f"{url}/{name}"))
    monkeypatch.setattr(stage, "RETRY_SECONDS", [0, 0])
    with pytest.raises(NightcastError):
        stage.Executor()(ingest, Source(data="dataset:mock"))
    assert len(asked) == tries


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(publisher, monkeypatch, capsys, caplog, terminal):
    monkeypatch.setitem(DATASETS, "mock", Dataset(("mock.csv",), f"{publisher[0]}/moved.csv"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    caplog.set_level(logging.INFO, "nightcast")
    assert locate("mock").read_bytes() == TABLE
    assert ("100%" in capsys.readouterr().err) == terminal


def test_the_users_kaggle_file_comes_first(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTCAST_DATA", str(tmp_path))
    (tmp_path / "wikipedia").mkdir()
    for name in ("kaggle_web_traffic_dataset_with_missing_values.zip", "train_2.csv.zip"):
        (tmp_path / "wikipedia" / name).touch()
        assert locate("wikipedia").name == name


@pytest.mark.parametrize(("name", "words"), [("seoul/air", "AirKorea"), ("jenna", "'jena'"), ("../x", "not the name")])
def test_what_cannot_be_downloaded_says_so(tmp_path, monkeypatch, name, words):
    monkeypatch.setenv("NIGHTCAST_DATA", str(tmp_path))
    with pytest.raises(NightcastError, match=words):
        locate(name)
