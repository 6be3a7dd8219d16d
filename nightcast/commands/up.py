"""nightcast up"""

import argparse
import os
import signal
import time
from contextlib import ExitStack, suppress
from typing import Any

from nightcast.data_contracts.errors import NightcastError

ARE_YOU_THERE_SECONDS = 1


def add_parser(subparsers: Any) -> None:
    summary = "run the Prefect server, a worker, the deployments and the MLflow UI, until Ctrl-C"
    parser = subparsers.add_parser("up", help=summary, description=summary)
    parser.add_argument("configs", metavar="CONFIG.yaml", nargs="*", help="configs to retrain every night")
    parser.add_argument("--prefect-port", metavar="PORT", type=int, default=4200, help="default: 4200")
    parser.add_argument("--mlflow-port", metavar="PORT", type=int, default=5000, help="default: 5000")
    parser.set_defaults(handler=up)


def up(options: argparse.Namespace) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        serve(options, stack)


def serve(options: argparse.Namespace, stack: ExitStack) -> None:
    from filelock import FileLock, Timeout

    from nightcast.data_contracts.config import load_config
    from nightcast.services import HOST, address_file, free_port, service, start_prefect
    from nightcast.tasks import tracking
    from nightcast.tasks.environment import configure, home, tracking_uri

    configure()
    configs = {path: load_config(path) for path in options.configs}
    try:
        stack.enter_context(FileLock(f"{address_file()}.lock", timeout=2))
    except Timeout:
        raise NightcastError(f"`nightcast up` is already running for {home()}; stop it first.") from None
    address_file().unlink(missing_ok=True)
    mlflow_url = tracking_uri() if tracking_uri().startswith("http") else None
    mlflow_port = 0 if mlflow_url else free_port(options.mlflow_port)
    running = []
    if not os.environ.get("PREFECT_API_URL"):
        running.append(stack.enter_context(start_prefect(free_port(options.prefect_port), full=True)))
    api, checks = (
        os.environ["PREFECT_API_URL"],
        [(server, f"{os.environ['PREFECT_API_URL']}/health") for server in running],
    )
    if not mlflow_url:
        tracking.client()  # Creates the database, before the UI and a flow race to.
        arguments = ["mlflow", "ui", "--host", HOST, "--port", str(mlflow_port), "--workers", "1"]
        env = {"MLFLOW_BACKEND_STORE_URI": tracking_uri(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        env["MLFLOW_ARTIFACTS_DESTINATION"] = str(home() / "mlflow" / "artifacts")
        running.append(stack.enter_context(service("MLflow UI", arguments, env)))
        mlflow_url = f"http://{HOST}:{mlflow_port}"
        checks.append((running[-1], f"{mlflow_url}/health"))

    from nightcast import deployments

    for server, url in checks:
        server.wait_for(url)
    names = deployments.deploy(configs)
    worker = ["prefect", "worker", "start", "--pool", deployments.POOL, "--type", "process"]
    running.append(stack.enter_context(service("Prefect worker", worker)))
    address_file().write_text(api)
    lines = [
        f"Prefect UI   {api.removesuffix('/api')}",
        f"MLflow UI    {mlflow_url}",
        f"Logs         {home() / 'logs'}",
    ]
    lines += [f"Deployments  {', '.join(names)}", "", "In another terminal:", f"  export PREFECT_API_URL={api}"]
    print(
        "\n".join([*lines, f"  prefect deployment run {names[0]} --watch", "", "Ready. Ctrl-C stops all."]), flush=True
    )
    while True:
        time.sleep(ARE_YOU_THERE_SECONDS)
        for one in running:
            one.check()
