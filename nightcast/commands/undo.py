from typing import Any

import click

from nightcast.commands.flags import OF_EARLIER_NIGHTS, given, setting_flags
from nightcast.data_contracts.settings.loading import load_config


@click.command()
@click.argument("source", metavar="CONFIG.yaml")
@click.option("--night", type=int, metavar="NUMBER", help="The first night with bad data. Default: the last with any.")
@setting_flags(OF_EARLIER_NIGHTS, **OF_EARLIER_NIGHTS)
def command(source: str, night: int | None, **flags: Any) -> None:
    from nightcast.tasks.nightly.operations import undo
    from nightcast.tasks.nightly.ownership import claimant

    restored = undo(load_config(source, **given(flags)), claimant(source, flags), night).published
    print(
        f"The data is as it was on {restored.as_of}, and a forecast from it is published, by the model of night "
        f"{restored.champion}. Mend the source, and run `nightcast nightly` again."
    )
