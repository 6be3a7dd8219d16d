"""The command line."""

import atexit
import gc
import importlib
import io
import logging
import sys
from collections.abc import Sequence

import click
from tqdm import tqdm

from nightcast.commands import SUMMARIES
from nightcast.data_contracts.errors import NightcastError


class Commands(click.Group):
    """Imports only the command that is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in SUMMARIES:
            return None
        found = importlib.import_module(f"nightcast.commands.{name}").command
        text = f"{SUMMARIES[name]}\n\n{found.help or ''}"
        return click.Command(name, callback=found.callback, params=found.params, help=text)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))


class AboveBars(logging.Handler):
    """Writes messages without breaking a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def show_progress() -> None:
    logger, handler = logging.getLogger("nightcast"), AboveBars()
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%H:%M:%S"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def main(arguments: Sequence[str] | None = None) -> int:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
    commands = Commands(help="Forecast many time series, once or every night.", context_settings=settings)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot show stops nothing.
    show_progress()
    gc.set_threshold(100_000)  # Imports make millions of lasting objects, and each collection walks them all.
    try:
        return commands.main(arguments, "nightcast", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (NightcastError, OSError) as error:
        print(f"nightcast: {error}", file=sys.stderr)
        return 1
    except click.Abort:
        print("nightcast: interrupted. Finished training is kept, so the same command resumes.", file=sys.stderr)
        return 130
    finally:
        atexit.register(gc.freeze)  # Nor need the interpreter walk them as it exits.
