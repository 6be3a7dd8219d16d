"""Takes back the data of the last nights. Nothing is deleted from the store: a new version points at an old one."""

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly import intake, release
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.nightly.store import Store, Version


def _last_good(ledger: Ledger, store: Store, head: Version, first_bad: int | None) -> Night | None:
    if first_bad is not None:
        if not any(night.number == first_bad for night in ledger.regular):
            raise NightcastError(f"There is no night {first_bad} to take back; `nightcast status` lists the nights.")
        bad = ledger.night(first_bad).version
    else:
        bad = head.number
        if head.restores and head.number != ledger.regular[-1].version:  # An earlier try died halfway.
            return next(night for night in reversed(ledger.regular) if night.version <= head.restores)
    content = store.lineage(bad)[-1]
    return next((night for night in reversed(ledger.regular) if store.lineage(night.version)[-1] < content), None)


def take_back(config: Config, first_bad: int | None) -> tuple[Ledger, intake.Intake]:
    """Restore the store to what it was before a night, by default the last that brought data.

    Return the ledger without all that was learnt since, and the data to forecast from. The ledger is not yet saved.
    """
    root, store = root_of(config.name), intake.store_of(config)
    ledger, head = Ledger.load(root), store.latest()
    if not (head and ledger.last and (good := _last_good(ledger, store, head, first_bad))):
        raise NightcastError(f"{config.name!r} has no earlier data to go back to. To start afresh, delete {root}.")
    version = head if head.restores == good.version else store.restore(good.version)
    for night in ledger.nights[good.number :]:
        night.undone = night.undone or night.decision != "backfilled" or night.version > good.version
    ledger.champions = [number for number in ledger.champions if not ledger.night(number).undone]
    if not ledger.champions and release.is_kept(config, good.champion) and not ledger.night(good.champion).rolled_back:
        ledger.champions = [good.champion]
    return ledger, intake.at_cutoff(config, version, store.rebuild(version.number), good.cutoff, good.end)
