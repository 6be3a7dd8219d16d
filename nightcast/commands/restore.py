from pathlib import Path

import click


@click.command()
@click.argument("archive", metavar="FILE.tar", type=Path)
def command(archive: Path) -> None:
    """NIGHTCAST_HOME must name a new or empty folder."""
    from nightcast.tasks.backup import restore
    from nightcast.tasks.storage.home import home

    restore(archive.expanduser().absolute())
    print(f"Restored {archive} to {home()}")
