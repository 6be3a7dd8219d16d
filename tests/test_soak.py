"""A short version of benchmarks/soak.py."""

import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.slow
def test_scheduled_nights_outlast_their_faults(real_data):
    faults = ["kill the night", "kill everything", "cut file", "late file", "full disk", "deletion in MLflow"]
    command = [sys.executable, ROOT / "benchmarks" / "soak.py", real_data / "wikipedia" / "train_2_slice_812.csv.gz"]
    options = ["--nights", "12", "--pages", "100", "--preset", "instant", "--share", "0.75", "--faults", *faults]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
