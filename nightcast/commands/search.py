from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.locations import hidden
from nightcast.data_contracts.settings.config import OF_SEARCH
from nightcast.data_contracts.settings.loading import load_config
from nightcast.services import prefect_server

Pairs = tuple[tuple[str, str], ...]


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"write {text!r} as OPTION=VALUE")
    return name.strip().replace("-", "_"), value


@click.command()
@click.argument("source", metavar="DATA", type=hidden)
@click.option("--model", metavar="NAME", help="The model to tune. Default: the config's only model.")
@click.option("--trials", default=20, metavar="COUNT", help="The number of trials to reach. Default: 20.")
@click.option("--vary", metavar="OPTION=VALUES", type=_pair, multiple=True, help="LOW:HIGH or A,B. May repeat.")
@click.option("--set", "fixed", metavar="OPTION=VALUE", type=_pair, multiple=True, help="For all trials. May repeat.")
@click.option("--split", type=click.Choice(["walk-forward", "side-by-side"]), default="walk-forward")
@setting_flags(
    [name for name in OF_SEARCH if name != "models"],
    time_limit="The time that each trial may train for",
    out="The folder for the study and its results. Default: runs/NAME-search",
)
def command(source: str, model: str | None, trials: int, vary: Pairs, fixed: Pairs, split: Any, **flags: Any) -> None:
    """DATA is a file or a folder of data, a YAML config, or a built-in config's name."""
    from nightcast.tasks.search.space import chosen_model

    spec = chosen_model(load_config(source, **given(flags)), model, dict(fixed))
    with prefect_server() as wait:
        from nightcast.flows.search import search
        from nightcast.tasks.search.run import BEST, SUMMARY, TRIALS

        wait()
        folder = search(source, given(flags) | {"models": [spec.model_dump()]}, trials, dict(vary), split)
    print((folder / SUMMARY).read_text(encoding="utf-8"))
    print(f"Trials  {folder / TRIALS}\nConfig  {folder / BEST}")
