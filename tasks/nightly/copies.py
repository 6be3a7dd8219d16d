"""The copies of the published files in the places that the settings `out` and `write` name."""

import filecmp
import json
import shutil
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.ingest.stage import input_files
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.ledger import Ledger
from nightcast.tasks.nightly.release import ALERTS, RETIRED, refresh_page
from nightcast.tasks.report.run_folder import DAYS, FORECAST, REPORT, TOTALS
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage import delivery
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.owned import OwnedFolder, recorded_files
from nightcast.tasks.storage.tables import scan

ALWAYS = (REPORT, RETIRED, ALERTS, FORECAST)


def _same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _folder(config: Config, out: str) -> OwnedFolder:
    """Release 0.1 kept no record, but a copy of its making equals the file of a release."""
    path, releases = Path(out).expanduser(), list((root_of(config.name) / "releases").glob("[0-9]*"))
    folder = OwnedFolder(path, f"nightly-{config.name}")
    if folder.record.exists():
        return folder
    others = recorded_files(path)
    copied = [name for name in (*ALWAYS, DAYS) if any(_same(release / name, path / name) for release in releases)]
    return OwnedFolder(path, folder.owner, [name for name in copied if path / name not in others])


def check(config: Config) -> None:
    """Refuse a folder in which the copies would overwrite files that this config did not write."""
    if config.out:
        _folder(config, config.out).check([*ALWAYS, TOTALS] if config.totals else ALWAYS, input_files(config))
    if config.write:
        delivery.check(config.write, config.locations, bool(config.totals))


def _copy(config: Config, out: str) -> None:
    folder, current = _folder(config, out), root_of(config.name) / "current"
    names = [name for name in (*ALWAYS, DAYS, TOTALS) if (current / name).exists()]
    if names and not (folder.record.exists() and all(_same(current / name, folder.path / name) for name in names)):
        with folder.replacing() as draft:
            for name in names:
                shutil.copy2(current / name, draft / name)


def update(config: Config) -> None:
    """Bring the published page up to date, and then the copies."""
    if config.out and not _folder(config, config.out).record.exists():
        _copy(config, config.out)  # While an unrecorded copy of the page can still be told by its original.
    refresh_page(config)
    if config.out:
        _copy(config, config.out)


def hand_on(execute: Executor, config: Config) -> None:
    """Write the published forecast where `write` says, unless it is the last one that went there."""
    if not config.write:
        return
    root = root_of(config.name)
    current, record = root / "current", root / "written.json"
    state = json.dumps([config.write, config.write_table, Ledger.load(root).published.number])
    if record.exists() and record.read_text() == state:
        return
    totals = scan(current / TOTALS) if (current / TOTALS).exists() else None
    execute(delivery.deliver, config.write, config.write_table, scan(current / FORECAST), totals)
    with atomic(record) as draft:
        draft.write_text(state)


def show_alarms(config: Config) -> bool:
    """On the published page and its copy. Return whether that could be done: the disk may be what is wrong."""
    try:
        update(config)
    except (OSError, NightcastError):
        return False
    return True
