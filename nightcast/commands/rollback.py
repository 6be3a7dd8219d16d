import logging
from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.settings.loading import load_config

logger = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="CONFIG.yaml")
@setting_flags(
    ["hold_nights", "name", "out", "models"],
    name="The name under which the nights ran, if it is not the config's",
    out="The folder with copies of the published files, if it is not the config's",
    models="The custom models that the earlier champion uses, if the config no longer names them",
)
def command(source: str, **flags: Any) -> None:
    from nightcast.tasks.nightly import copies, release
    from nightcast.tasks.nightly.disk import locked, root_of
    from nightcast.tasks.nightly.registration import register
    from nightcast.tasks.stage import Executor

    config = load_config(source, **given(flags))
    with locked(root_of(config.name)):
        copies.check(config)
        restored = release.roll_back(config).published
        copies.update(config)
        print(
            f"The model of night {restored.champion} is the champion again, and its forecast as of {restored.as_of} is "
            f"published. It will not be challenged for {counted(config.hold_nights, 'night')}.",
            flush=True,
        )
        if error := Executor().attempt(register, config):
            logger.warning("MLflow's aliases have not moved, and will on the next night: %s", str(error)[:300])
