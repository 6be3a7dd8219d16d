"""The guards around Prefect's and MLflow's servers. `python -m nightcast.server PORT full|brief` runs Prefect's.

Whoever reaches either API can have code run as the home's owner. So both ask for the home's secret, and refuse the
requests that another site's page could make a browser send.
"""

import asyncio
import base64
import gc
import hmac
import os
import sys
from contextlib import suppress

from filelock import FileLock
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nightcast.tasks.storage.consoles import HOST, secret
from nightcast.tasks.storage.environment import configure
from nightcast.tasks.storage.home import home
from nightcast.tasks.tracking import database


async def _refuse(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
    else:
        await response(scope, receive, send)


def same_origin(app: ASGIApp) -> ASGIApp:
    """CORS only hides the answer from another site's page. This keeps its request from running at all."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        if b"origin" not in headers or headers[b"origin"] == b"http://" + headers.get(b"host", b""):
            await app(scope, receive, send)
        else:
            await _refuse(PlainTextResponse("Foreign origin", 403), scope, receive, send)

    return TrustedHostMiddleware(guarded, allowed_hosts=[HOST, "localhost"])


def _password(authorization: bytes) -> bytes:
    scheme, _, given = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given


def behind_secret(app: ASGIApp) -> ASGIApp:
    """It is a bearer token, or any user's password. A cookie would go to every port of the host, and so to others."""
    expected = secret().encode()
    words = "Sign in with any name. The password is in the file `secret` of NIGHTCAST_HOME."
    challenge = PlainTextResponse(words, 401, {"WWW-Authenticate": 'Basic realm="Nightcast"'})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        if is_open or hmac.compare_digest(_password(dict(scope["headers"]).get(b"authorization", b"")), expected):
            await app(scope, receive, send)
        else:
            await _refuse(challenge, scope, receive, send)

    return guarded


def mlflow_app() -> ASGIApp:
    """What `mlflow server --app-name nightcast` serves."""
    return same_origin(behind_secret(database.server_app()))


def serve_prefect(port: int, full: bool) -> None:
    configure()
    os.environ["PREFECT_SERVER_API_AUTH_STRING"] = secret()  # Prefect has its own check, and its own sign-in page.
    gc.disable()  # Building the app makes many objects and frees few.
    import uvicorn
    from prefect.server.api.server import create_app

    app = same_origin(create_app(ephemeral=not full, final=True))
    server = uvicorn.Server(uvicorn.Config(app, HOST, port, log_level="warning", timeout_graceful_shutdown=3))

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
    serve_prefect(int(sys.argv[1]), sys.argv[2] == "full")
