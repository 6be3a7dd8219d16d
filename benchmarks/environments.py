"""The peers' own environments, and the cost of a command with all the processes that it starts."""

import itertools
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
PEERS = {
    "n-beats": ["neuralforecast==3.3.*"],
    "autogluon": ["autogluon.timeseries==1.6.*"],
    "mlforecast": ["mlforecast==1.1.*", "polars<2", "lightgbm", "pyarrow"],
    "hierarchicalforecast": ["hierarchicalforecast==1.*", "psutil"],
}


def python_for(name: str) -> str:
    """A contestant's interpreter. A peer is installed on first use, with the same PyTorch as Nightcast."""
    if name not in PEERS:
        return sys.executable
    folder = HERE / ".peers" / name
    if not (folder / "installed").exists():
        torch = re.search(r"^torch==\S+", (HERE.parent / "constraints.txt").read_text(), re.MULTILINE)[0]
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", torch, "polars", *PEERS[name]], check=True)
        (folder / "installed").touch()
    return str(folder / "bin" / "python")


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", info)
    return f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores, {'' if 'bf16' in info else 'no '}bf16"


def measure(command: list[str], env: dict[str, str] | None = None) -> dict[str, float]:
    """Wall seconds, and the peak of the summed resident memory of the command's processes, in GB."""
    started, peak, family = time.perf_counter(), 0, []
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}  # Nightcast's choice.
    process = psutil.Popen(command, env=inherited | (env or {}), stdout=subprocess.DEVNULL)
    for tick in itertools.count():
        if process.poll() is not None:
            break
        with suppress(psutil.Error):
            if tick % 10 == 0:  # Finding them takes time from the command.
                family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family if one.is_running()))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command} failed.")
    return {"seconds": round(time.perf_counter() - started, 1), "peak_gb": round(peak / 1e9, 2)}
