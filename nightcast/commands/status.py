import json
from typing import Any

import click

from nightcast.commands.flags import OF_EARLIER_NIGHTS, given, setting_flags
from nightcast.data_contracts.settings.loading import load_config
from nightcast.tasks.nightly import ownership, problems, status


@click.command()
@click.argument("source", metavar="CONFIG.yaml")
@click.option("--json", "as_json", is_flag=True, help="Print JSON. Its key 'forecast' is the published file.")
@setting_flags(["name"], name=OF_EARLIER_NIGHTS["name"])
def command(source: str, as_json: bool, **flags: Any) -> int:
    config = load_config(source, **given(flags))
    ownership.check(config, ownership.claimant(source, flags))
    print(json.dumps(status.facts(config), indent=1) if as_json else status.text(config))
    return 1 if problems.alarms(config) else 0
