"""Prefect's server on loopback: `python -m nightcast.server PORT full|brief`.

Whoever reaches its API can make a worker run code, so it refuses the requests that a web page could send it.
"""

import asyncio
import gc
import sys

from filelock import FileLock

from nightcast.services import HOST
from nightcast.tasks.environment import configure, home


def serve(port: int, full: bool) -> None:
    configure()
    gc.disable()  # Collections take a quarter of the time that building the app does.
    import uvicorn
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    app = create_app(ephemeral=not full, final=True)
    guarded = TrustedHostMiddleware(app, allowed_hosts=[HOST, "localhost"])
    server = uvicorn.Server(uvicorn.Config(guarded, HOST, port, log_level="warning", timeout_graceful_shutdown=3))

    async def run() -> None:
        with FileLock(home() / "prefect.lock"):  # Two servers must not create one database at once.
            serving = asyncio.create_task(server.serve())
            while not (server.started or serving.done()):
                await asyncio.sleep(0.02)
        gc.freeze()
        gc.enable()
        await serving

    asyncio.run(run())


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2] == "full")
