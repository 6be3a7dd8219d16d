from pathlib import Path

import click


@click.command()
@click.argument("archive", metavar="FILE.tar", type=Path)
def command(archive: Path) -> None:
    """It is safe while `nightcast up` runs, and waits for a night that is under way."""
    from nightcast.tasks.backup import back_up
    from nightcast.tasks.storage.home import home

    back_up(archive.expanduser().absolute())
    print(f"Wrote {home()} to {archive}")
