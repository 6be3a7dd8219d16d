import click

from nightcast.services import free_port
from nightcast.tasks.storage.consoles import PAGES_PORT, address, secret, secret_file


@click.command()
@click.argument("source", metavar="DIR|CONFIG.yaml")
@click.option("--port", metavar="PORT", default=PAGES_PORT, help=f"Default: {PAGES_PORT}.")
@click.option("--models", metavar="A,B", default="", help="The custom models that the run uses, as in blend:Blend.")
def command(source: str, port: int, models: str) -> None:
    """DIR is a run's folder. Of a nightly config, the newest forecast is served."""
    from nightcast.api import serve
    from nightcast.tasks.published import Published

    published, port = Published.of(source, models.split(",")), free_port(port, "--port")
    if published.folder.exists():
        published.release()
    secret()
    print(f"Page      {address(port)}/\nAPI       {address(port)}/docs")
    print(f"Password  in {secret_file()}; any user name will do\nReady. Ctrl-C stops it.", flush=True)
    serve([published], port, at_root=True)
