"""Prefect's server on loopback: `python -m nightcast.server PORT full|brief`.

Whoever reaches its API can make a worker run code, so it refuses the requests that a web page could send it.
"""

import asyncio
import gc
import sys

from filelock import FileLock
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from nightcast.services import HOST
from nightcast.tasks.storage.environment import configure, home


def same_origin(app: ASGIApp) -> ASGIApp:
    """CORS only hides the answer from another site's page. This keeps its request from running at all."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        if b"origin" not in headers or headers[b"origin"] == b"http://" + headers.get(b"host", b""):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse("Foreign origin", 403)(scope, receive, send)

    return guarded


def serve(port: int, full: bool) -> None:
    configure()
    gc.disable()  # Building the app makes many objects and frees few.
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not full, final=True)
    guarded = TrustedHostMiddleware(same_origin(app), allowed_hosts=[HOST, "localhost"])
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
