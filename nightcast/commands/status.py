import json
from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.settings.loading import load_config
from nightcast.tasks.nightly import status


@click.command()
@click.argument("source", metavar="CONFIG.yaml")
@click.option("--json", "as_json", is_flag=True, help="Print JSON. Its key 'forecast' is the published file.")
@setting_flags(["name"], name="The name under which the nights ran, if it is not the config's")
def command(source: str, as_json: bool, **flags: Any) -> None:
    config = load_config(source, **given(flags))
    print(json.dumps(status.facts(config), indent=1) if as_json else status.text(config))
