import os
import signal
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

import click
from filelock import FileLock, Timeout

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import load_config
from nightcast.services import HOST, Service, address_file, free_port, service, start_mlflow, start_prefect
from nightcast.tasks.storage.environment import configure, home, tracking_uri

CHECK_SECONDS = 1


@click.command()
@click.argument("sources", metavar="[CONFIG.yaml]...", nargs=-1)
@click.option("--prefect-port", metavar="PORT", default=4200, help="Default: 4200.")
@click.option("--mlflow-port", metavar="PORT", default=5000, help="Default: 5000.")
@setting_flags(["schedule"], schedule="A cron line for all the configs, in place of their own")
def command(sources: tuple[str, ...], prefect_port: int, mlflow_port: int, **flags: Any) -> None:
    """Each config is retrained every night."""
    configure()
    configs = {source: load_config(source, **given(flags)) for source in sources}
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        running = start(stack, configs, prefect_port, mlflow_port)
        while True:
            time.sleep(CHECK_SECONDS)
            for one in running:
                one.check()


def start(stack: ExitStack, configs: Mapping[str, Config], prefect_port: int, mlflow_port: int) -> list[Service]:
    """Start the servers that the environment does not name, and then a worker."""
    try:
        stack.enter_context(FileLock(f"{address_file()}.lock", timeout=2))
    except Timeout:
        raise NightcastError(f"`nightcast up` is already running for {home()}; stop it first.") from None
    address_file().unlink(missing_ok=True)
    servers: dict[str, Service] = {}
    own_mlflow = not tracking_uri().startswith("http")
    if own_mlflow:
        mlflow_port = free_port(mlflow_port)
    mlflow_url = f"http://{HOST}:{mlflow_port}" if own_mlflow else tracking_uri()
    if not os.environ.get("PREFECT_API_URL"):
        prefect = stack.enter_context(start_prefect(free_port(prefect_port), full=True))
        servers[os.environ["PREFECT_API_URL"]] = prefect
    if own_mlflow:
        servers[mlflow_url] = stack.enter_context(start_mlflow(mlflow_port))

    from nightcast import deployments

    for url, server in servers.items():
        server.wait_for(f"{url}/health")
    api, names = os.environ["PREFECT_API_URL"], deployments.deploy(configs)
    arguments = ["prefect", "worker", "start", "--pool", deployments.POOL, "--type", "process"]
    worker = stack.enter_context(service("Prefect worker", arguments))
    address_file().write_text(api)
    lines = [
        f"Prefect UI   {api.removesuffix('/api')}",
        f"MLflow UI    {mlflow_url}",
        f"Logs         {home() / 'logs'}",
        f"Deployments  {', '.join(names)}",
        "",
        "In another terminal:",
        f"  export PREFECT_API_URL={api}",
        f"  prefect deployment run {names[0]} --watch",
        "",
        "Ready. Ctrl-C stops all.",
    ]
    print("\n".join(lines), flush=True)
    return [*servers.values(), worker]
