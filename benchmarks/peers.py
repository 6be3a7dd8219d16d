"""Nightcast beside its peers on sixteen real tasks: `python benchmarks/peers.py [CONTESTANT ...]`.

It runs each task in a process of its own with one thread, and prints the tables. Naming contestants or tasks reruns
only those, and keeps the last results of the others; `--show` runs none. The data is under NIGHTCAST_DATA.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from contestants import CONTESTANTS
from environments import HERE, WORK, processor, python_for
from suite import TASKS, Task
from suite_data import prepare
from tabulate import tabulate

REFERENCE = "chronos-2"
ON_UNSEEN = ("seasonal-naive", REFERENCE, "fast", "standard")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
GROUPS = {
    "Panels": [name for name, task in TASKS.items() if task.kind == "panel"],
    "Covariates": [name for name, task in TASKS.items() if task.kind == "covariates"],
    "Sparse": [name for name, task in TASKS.items() if task.kind == "sparse"],
    "Alone": [name for name, task in TASKS.items() if task.kind == "alone"],
    "All but covariates": [name for name, task in TASKS.items() if task.kind not in ("covariates", "unseen")],
    "All": [name for name, task in TASKS.items() if task.kind != "unseen"],
    "Unseen": [name for name, task in TASKS.items() if task.kind == "unseen"],
}

Scores = dict[str, dict[str, float]]  # By task.


def results_file(name: str) -> Path:
    return WORK / f"peers-{name}.json"


def takes_part(name: str, task: Task) -> bool:
    return task.kind == "alone" if name == "auto-ets" else task.kind != "unseen" or name in ON_UNSEEN


def run(name: str, task: Task) -> dict[str, float]:
    command = [python_for(name), HERE / "contestants.py", name, task.name, prepare(task)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=WORK, env=os.environ | ONE_THREAD)
    print(name, task.name, found := done.stdout.splitlines()[-1], file=sys.stderr, flush=True)
    return json.loads(found)


def by_task(results: dict[str, Scores]) -> str:
    def cell(scores: Scores, task: str) -> str:
        return "{error:#.4g} / {pinball:.3f} / {outside:.0%}".format(**scores[task]) if task in scores else ""

    rows = [[f"{name} ({task.metric})", *(cell(one, name) for one in results.values())] for name, task in TASKS.items()]
    return tabulate(rows, ["Error / pinball / outside", *results], "github")


def by_group(results: dict[str, Scores]) -> str:
    def ratios(scores: Scores, tasks: list[str]) -> str:
        if not set(tasks) <= set(scores):
            return ""
        reference = results[REFERENCE]
        means = (geometric_mean(scores[t][key] / reference[t][key] for t in tasks) for key in ("error", "pinball"))
        return "{:.3f} / {:.3f}".format(*means)

    def seconds(scores: Scores, tasks: list[str]) -> str:
        return f"{sum(scores[task]['seconds'] for task in tasks):.0f}" if set(tasks) <= set(scores) else ""

    rows = [[label, *(ratios(one, tasks) for one in results.values())] for label, tasks in GROUPS.items()]
    for label in ("All but covariates", "All"):
        rows.append([f"CPU seconds: {label.lower()}", *(seconds(one, GROUPS[label]) for one in results.values())])
    return tabulate(rows, [f"Error / pinball, over {REFERENCE}'s", *results], "github")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contestants", nargs="*", default=list(CONTESTANTS))
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS))
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    for task in [] if options.show else options.tasks or TASKS:  # By task, so that all sides meet a like machine.
        for name in (name for name in options.contestants if takes_part(name, TASKS[task])):
            found = {task: run(name, TASKS[task])}
            before = json.loads(results_file(name).read_text()) if results_file(name).exists() else {}
            results_file(name).write_text(json.dumps(before | found, indent=1))
    results = {name: json.loads(results_file(name).read_text()) for name in CONTESTANTS if results_file(name).exists()}
    print(processor(), by_task(results), by_group(results) if REFERENCE in results else "", sep="\n\n")


if __name__ == "__main__":
    main()
