"""What gets installed runs the main job, with a server of its own, from outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import polars as pl
import psutil
import pytest
from conftest import ROOT, require


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True, **options)


@pytest.mark.slow
def test_a_wheel_and_a_git_install_run_the_main_job(tmp_path):
    require((ROOT / ".git").exists() and shutil.which("git"), "a git checkout")
    site, home = tmp_path / "site", tmp_path / "home"
    python("-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, f"git+{ROOT.as_uri()}")
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "clone")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if ".dist-info" not in name]
        assert all(name.startswith("nightcast/") and wheel.read(name) == (site / name).read_bytes() for name in names)
    assert "nightcast/prefect.yaml" in names

    env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
    env |= {"PYTHONPATH": str(site), "NIGHTCAST_HOME": str(home)}
    where = python("-c", "import nightcast.tasks.storage.cache as it; print(it.__file__)", env=env, cwd=tmp_path)
    assert where.stdout.startswith(str(site))
    done = python("-m", "nightcast", "run", "tourism-monthly", "--models", "nlinear-exact", env=env, cwd=tmp_path)
    (report,) = tmp_path.glob("runs/tourism-monthly-*/report.html")
    assert str(report) in done.stdout
    assert "Traceback" not in done.stderr and "Warning" not in done.stderr
    assert len(pl.read_parquet(report.with_name("forecast.parquet"))) == 366 * 24
    left = [
        one
        for one in psutil.process_iter(["environ"])
        if (one.info["environ"] or {}).get("NIGHTCAST_HOME") == str(home)
    ]
    assert not left
