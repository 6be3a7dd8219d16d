"""The copies of the published files in the folder that the setting `out` names."""

import filecmp
import shutil
from pathlib import Path

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.ingest.stage import input_files
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.release import RETIRED
from nightcast.tasks.report.run_folder import DAYS, FORECAST, REPORT
from nightcast.tasks.storage.owned import OwnedFolder, recorded_files

ALWAYS = (REPORT, RETIRED, FORECAST)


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
        _folder(config, config.out).check(ALWAYS, input_files(config))


def update(config: Config) -> None:
    if not config.out:
        return
    folder, current = _folder(config, config.out), root_of(config.name) / "current"
    names = [name for name in (*ALWAYS, DAYS) if (current / name).exists()]
    if not (folder.record.exists() and all(_same(current / name, folder.path / name) for name in names)):
        with folder.replacing() as draft:
            for name in names:
                shutil.copy2(current / name, draft / name)
