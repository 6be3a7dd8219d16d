from typing import Any

import click

from nightcast.commands.flags import OF_EARLIER_NIGHTS, given, setting_flags
from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.settings.loading import load_config


@click.command()
@click.argument("source", metavar="CONFIG.yaml")
@setting_flags(["hold_nights", *OF_EARLIER_NIGHTS], **OF_EARLIER_NIGHTS)
def command(source: str, **flags: Any) -> None:
    from nightcast.tasks.nightly.operations import roll_back
    from nightcast.tasks.nightly.ownership import claimant

    config = load_config(source, **given(flags))
    restored = roll_back(config, claimant(source, flags)).published
    print(
        f"The model of night {restored.champion} is the champion again, and its forecast as of {restored.as_of} is "
        f"published. It will not be challenged for {counted(config.hold_nights, 'night')}."
    )
