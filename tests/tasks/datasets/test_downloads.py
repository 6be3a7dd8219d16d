import gzip
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from readings import read, series

from nightcast import NightcastError
from nightcast.tasks.datasets.downloads import DATASETS, Dataset, locate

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
    files, asked = {"/table.csv": TABLE, "/cut.csv": TABLE, "/nested.zip": archive({"inner.zip": inner})}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body) + 9 * (self.path == "/cut.csv")))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NIGHTCAST_DATA", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_data_set_is_downloaded_once(publisher, monkeypatch):
    url, asked = publisher
    checksum = ("md5", hashlib.md5(TABLE).hexdigest())
    monkeypatch.setitem(DATASETS, "mock", Dataset(("mock/table.csv.gz",), f"{url}/table.csv", checksum))
    assert gzip.decompress(locate("mock").read_bytes()) == TABLE
    assert series(read("dataset:mock")) == series(read("dataset:mock/table")) == {"y": [5, 6]}
    assert asked == ["/table.csv"]


def test_a_nested_archive_is_unpacked_into_its_own_folder(publisher, monkeypatch, tmp_path):
    monkeypatch.setitem(DATASETS, "mock", Dataset(("mock/sites",), f"{publisher[0]}/nested.zip", members="site_*.csv"))
    assert series(read("dataset:mock")) == {"y": [5, 6]}
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "mock/sites/site_a.csv.gz"]


@pytest.mark.parametrize(
    ("name", "checksum", "words"),
    [("gone.csv", None, "404"), ("cut.csv", None, "Could not download"), ("table.csv", ("md5", "0"), "checksum")],
)
def test_a_failed_download_leaves_nothing(publisher, monkeypatch, tmp_path, name, checksum, words):
    monkeypatch.setitem(DATASETS, "mock", Dataset(("mock.csv",), f"{publisher[0]}/{name}", checksum))
    with pytest.raises(NightcastError, match=words):
        locate("mock")
    assert not list(tmp_path.iterdir())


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
