import logging
import os
import shlex
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import load_config
from nightcast.processes import Service
from nightcast.services import check_prefect, free_port, mlflow_service, start_prefect
from nightcast.tasks.nightly import attendance, ownership
from nightcast.tasks.storage.consoles import MLFLOW_PORT, PAGES_PORT, PREFECT_PORT, Ports, address, secret_file, sole_up
from nightcast.tasks.storage.environment import configure
from nightcast.tasks.storage.home import home
from nightcast.tasks.tracking import database

CHECK_SECONDS = 2

logger = logging.getLogger(__name__)


@click.command()
@click.argument("sources", metavar="[CONFIG.yaml]...", nargs=-1)
@click.option("--prefect-port", metavar="PORT", default=PREFECT_PORT, help=f"Default: {PREFECT_PORT}.")
@click.option("--mlflow-port", metavar="PORT", default=MLFLOW_PORT, help=f"Default: {MLFLOW_PORT}.")
@click.option("--pages-port", metavar="PORT", type=int, help=f"Default: {PAGES_PORT}, or any other if that is taken.")
@setting_flags(["schedule"], schedule="A cron line for all the configs, in place of their own")
def command(
    sources: tuple[str, ...], prefect_port: int, mlflow_port: int, pages_port: int | None, **flags: Any
) -> None:
    """Each config is retrained every night."""
    configure()
    configs = {source: load_config(source, **given(flags)) for source in sources}
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), sole_up(), ExitStack() as stack:
        for source, config in configs.items():
            ownership.check(config, ownership.claimant(source))
        ports = Ports(
            None if os.environ.get("PREFECT_API_URL") else free_port(prefect_port),
            None if database.is_served() else free_port(mlflow_port),
        )
        pages = _pages_port(pages_port) if sources else None
        services = _start_servers(stack, ports)
        look = _start_work(stack, configs, ports, services, pages)
        while True:
            look()
            time.sleep(CHECK_SECONDS)
            for service in services:
                service.keep_running()


def _pages_port(wanted: int | None) -> int:
    try:
        return free_port(PAGES_PORT if wanted is None else wanted, "--pages-port")
    except NightcastError:
        if wanted is not None:
            raise
        return free_port()


def _start_servers(stack: ExitStack, ports: Ports) -> list[Service]:
    """Those that the environment does not name. Nights go on without MLflow."""
    prefect = stack.enter_context(start_prefect(ports.prefect, full=True)) if ports.prefect else None
    services = [prefect] if prefect else []
    if ports.mlflow:
        try:
            database.client()  # Creates or migrates the database, before the UI and a flow race to.
            services.append(stack.enter_context(mlflow_service(ports.mlflow)))
            services[-1].wait_for(f"{address(ports.mlflow)}/health")
        except Exception as error:
            logger.warning(
                "MLflow's UI has not started: %s", error if isinstance(error, NightcastError) else repr(error)
            )
    if prefect:
        prefect.wait_for(f"{os.environ['PREFECT_API_URL']}/health")
    stack.enter_context(ports.announced())
    check_prefect()
    return services


def _start_work(
    stack: ExitStack, configs: Mapping[str, Config], ports: Ports, services: list[Service], pages: int | None
) -> Callable[[], None]:
    """Register the deployments, and add a worker and the pages to the services. Return what keeps watch."""
    from prefect import get_client

    from nightcast import deployments
    from nightcast.watch import Watch

    deployed = deployments.deploy(configs, is_shared=ports.prefect is None)
    attendance.schedule(list(configs.values()), datetime.now(UTC))
    arguments = ["prefect", "worker", "start", "--pool", deployed.pool, "--type", "process"]
    polling = {"PREFECT_WORKER_QUERY_SECONDS": os.environ.get("PREFECT_WORKER_QUERY_SECONDS", "3")}
    services.append(worker := stack.enter_context(Service("Prefect worker", arguments, polling)))
    if pages:
        services.append(stack.enter_context(Service("Page server", ["nightcast.api", str(pages), *configs])))
    watch = Watch(stack.enter_context(get_client(sync_client=True)), configs, deployed)
    print(_welcome(ports, pages, deployed.names), flush=True)
    return lambda: watch.look(worker.started)


def _welcome(ports: Ports, pages: int | None, names: list[str]) -> str:
    """The secret itself is not printed, since a service's output goes to a log that others may read."""
    api, secret = os.environ["PREFECT_API_URL"], f"$(cat {shlex.quote(str(secret_file()))})"
    lines = [f"Prefect UI   {api.removesuffix('/api')}", f"MLflow UI    {database.console()}"]
    if pages:
        lines.append(f"Forecasts    {address(pages)}")
    if ports.prefect or ports.mlflow or pages:
        lines.append(f"Password     in {secret_file()}; where a user name is asked for, any will do")
    lines += [f"Logs         {home() / 'logs'}", f"Deployments  {', '.join(names)}", "", "In another terminal:"]
    lines.append(f"  export PREFECT_API_URL={api}" + (f" PREFECT_API_AUTH_STRING={secret}" if ports.prefect else ""))
    if ports.mlflow:
        lines.append(f"  export MLFLOW_TRACKING_TOKEN={secret}")
    run = f"  prefect deployment run {names[0]} --watch -p config=tourism-monthly -p preset=fast"
    return "\n".join([*lines, run, "", "Ready. Ctrl-C stops all."])
