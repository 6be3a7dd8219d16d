"""A small growing file of simulated daily counts, and a config that runs on it."""

import functools
import hashlib
import json
import os
import pkgutil
import resource
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from nightcast.data_contracts.settings.loading import load_config
from nightcast.tasks.nightly import status
from nightcast.tasks.nightly.disk import root_of

START = np.datetime64("2024-01-01")
TINY = ["seasonal-naive", "median-of-medians", "nlinear-exact"]
BASELINE = ["seasonal-naive"]  # It learns nothing, so each challenger ties with its champion and is promoted.


def day(number):
    return str(START + number)


def counts(series=24, days=140, seed=0):
    rng = np.random.default_rng(seed)
    week = 1 + 0.3 * np.sin(np.arange(days) * 2 * np.pi / 7 + rng.random((series, 1)))
    return rng.poisson(rng.uniform(40, 400, (series, 1)) * week).astype(float)


def write_counts(path, values, names=None):
    """A row for each value that is not NaN."""
    rows, days = np.nonzero(~np.isnan(values))
    names = np.array(names or [f"s{row:02d}" for row in range(len(values))])
    pl.DataFrame({"series_id": names[rows], "time": START + days, "y": values[rows, days]}).write_csv(path)


def events(notices):
    found = [notice["subject"].rpartition(": ")[2] for notice in notices]
    notices.clear()
    return found


class Site:
    def __init__(self, folder, **settings):
        self.data, self.path = folder / "data.csv", str(folder / "config.yaml")
        self.name = "site-" + hashlib.sha256(str(folder).encode()).hexdigest()[:8]
        self.settings = {"name": self.name, "data": "data.csv", "horizon": 7, "models": TINY}
        self.root = root_of(self.name)
        write_counts(self.data, counts())
        self.set(**settings)

    def set(self, **settings):
        self.settings |= settings
        with self.data.with_name("config.yaml").open("w") as file:
            yaml.safe_dump(self.settings, file)
        self.config = load_config(self.path)

    def run(self, as_of, **options):
        from nightcast.flows.nightly import nightly

        return nightly(self.path, day(as_of) if isinstance(as_of, int) else as_of, **options)

    def facts(self):
        return json.loads(json.dumps(status.facts(self.config)))

    def forecast(self):
        return pl.read_parquet(self.facts()["forecast"])

    def files(self, part=""):
        """A digest of each file that the config keeps."""
        paths = (path for path in (self.root / part).rglob("*") if path.is_file() and path.name != "lock")
        return {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}

    def results(self, part=""):
        """The same, without the records of when it ran, and the page that tells of them."""
        changing = {"report.html", "finished.json", "told.json", "failure.txt"}
        return {path: digest for path, digest in self.files(part).items() if Path(path).name not in changing}

    def aliases(self):
        """The night behind each alias in MLflow's registry."""
        from nightcast.tasks.tracking.database import client

        registry = client()
        return {
            alias: int(registry.get_model_version(self.name, version).tags["nightcast_night"])
            for alias, version in registry.get_registered_model(self.name).aliases.items()
        }


@contextmanager
def serving(answer):
    """A server on loopback. `answer(request)` returns a status, headers and bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            code, headers, body = answer(self)
            self.send_response(code)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def after(name, action):
    """Make the function "module:name" do something more each time it returns."""
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    holder, function = pkgutil.resolve_name(f"{module}:{owner}"), pkgutil.resolve_name(name)

    @functools.wraps(function)
    def wrapped(*arguments, **options):
        result = function(*arguments, **options)
        action()
        return result

    setattr(holder, attribute, wrapped)


def faulty_night(config, as_of, kill_after=None, full_after=None, environment=()):
    """Run a night in this process. Each fit of a network adds a letter to the file `fits`, beside the config."""
    from nightcast.flows.nightly import nightly

    os.environ.update(environment)
    with Path(config).with_name("fits").open("ab", buffering=0) as fits:
        after("nightcast.models.training.neural:Neural.fit", lambda: fits.write(b"x"))
        if kill_after:
            after(kill_after, lambda: os.kill(os.getpid(), signal.SIGKILL))
        if full_after:  # From then on, the system cuts every write to a file short.
            after(full_after, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)))
        nightly(config, as_of)
