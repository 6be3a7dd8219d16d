"""Times a first night and a warm one on a large wide table, and measures the store's growth.

    python benchmarks/nightly_scale.py WIDE.csv [--as-of 2017-09-10] [--preset fast]

Time and memory are those of the command, without its Prefect server.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from nightcast.services import prefect_server


def megabytes(folder: Path) -> float:
    sizes = {path.stat().st_ino: path.stat().st_size for path in folder.rglob("*") if path.is_file()}
    return sum(sizes.values()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--as-of", type=date.fromisoformat, default=date(2017, 9, 10), help="the first night")
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NIGHTCAST_HOME"] = folder
        config, root = Path(folder, "scale.yaml"), Path(folder, "nightly", "scale")
        config.write_text(json.dumps({"data": str(options.data.resolve()), "horizon": 62, "preset": options.preset}))
        with prefect_server() as wait:
            wait()
            for night in range(2):
                command = ["nightcast", "nightly", str(config), "--as-of", str(options.as_of + timedelta(night))]
                before, started = megabytes(root / "store"), time.monotonic()
                process = subprocess.Popen([sys.executable, "-m", *command])
                _, status, usage = os.wait4(process.pid, 0)
                if status:
                    sys.exit("The night failed.")
                wall, cpu = time.monotonic() - started, usage.ru_utime + usage.ru_stime
                grown, peak = megabytes(root / "store") - before, usage.ru_maxrss / 2**20
                print(f"Night {night + 1}: {wall:.0f} s, {cpu:.0f} CPU s, peak {peak:.2f} GiB", flush=True)
                print(f"  The store grew {grown:.2f} MB, and all its files take {megabytes(root):.0f} MB", flush=True)


if __name__ == "__main__":
    main()
