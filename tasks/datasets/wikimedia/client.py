"""Requests as Wikimedia asks for them: one at a time, paced, in the operator's name, and heeding Retry-After."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Self, TypeVar

import httpx
import tenacity

from nightcast.data_contracts.errors import NightcastError, TransientError
from nightcast.data_contracts.settings.operating import Wikimedia

ADDRESSES = {
    "api": "https://wikimedia.org/api/rest_v1/metrics/pageviews",
    "dumps": "https://dumps.wikimedia.org/other/pageview_complete",
}
ATTEMPTS = 5
FIRST_WAIT = 5.0  # Seconds, doubled after each further failure.
LONGEST_WAIT = 900

T = TypeVar("T")
logger = logging.getLogger(__name__)


def _retry_after(header: str) -> float | None:
    """The header is a number of seconds or a date."""
    if header.isdecimal():
        return float(header)
    with suppress(TypeError, ValueError):
        return max((parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds(), 0)
    return None


class _FailedAttempt(Exception):
    """A request that is worth making again, after the `pause` in seconds that the server asked for, if it did."""

    def __init__(self, problem: str, pause: float | None = None) -> None:
        super().__init__(problem)
        self.pause = pause


def _pause(state: tenacity.RetryCallState) -> float:
    failure = state.outcome.exception() if state.outcome else None
    if isinstance(failure, _FailedAttempt) and failure.pause is not None:
        return failure.pause
    return tenacity.wait_exponential(FIRST_WAIT)(state)


def _raise_for_status(url: str, response: httpx.Response) -> None:
    if response.is_success:
        return
    problem = f"status {response.status_code}"
    if response.status_code != httpx.codes.TOO_MANY_REQUESTS and not response.is_server_error:
        raise NightcastError(f"{url} was refused with {problem}; check `contact`, `url` and the page.")
    pause = _retry_after(response.headers.get("Retry-After", ""))
    if pause is not None and pause > LONGEST_WAIT:  # No TransientError, or the stage would ask again at once.
        raise NightcastError(f"Wikimedia asks for a pause of {pause:,.0f} s ({problem}); run again after that.")
    raise _FailedAttempt(problem, pause)


class Client:
    def __init__(self, settings: Wikimedia) -> None:
        self.address = (settings.url or ADDRESSES[settings.via]).rstrip("/")
        self.interval, self.next_request = 60 / settings.requests_per_minute, 0.0
        agent = f"Nightcast-bot/{version('nightcast')} ({settings.contact}) httpx/{httpx.__version__}"
        self.http = httpx.Client(headers={"User-Agent": agent}, timeout=60, follow_redirects=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def get(self, path: str, read: Callable[[httpx.Response], T]) -> T | None:
        """What `read` makes of the streamed answer; None for a 404. An answer that is cut or garbled is asked again."""
        url = f"{self.address}/{path}"
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_FailedAttempt),
            wait=_pause,
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            after=lambda state: logger.warning("%s failed (%s)", url, state.outcome and state.outcome.exception()),
            reraise=True,
        )
        try:
            return retrying(self._attempt, url, read)
        except _FailedAttempt as failure:
            time.sleep(failure.pause or 0)  # The stage will run again, and knows nothing of Retry-After.
            raise TransientError(
                f"{url} failed {ATTEMPTS} times, last with {failure}. Nothing was stored; run again later."
            ) from None

    def chunks(self, response: httpx.Response) -> Iterator[bytes]:
        """A large file's bytes. If the line drops, the rest is asked for, as long as each try brings some more."""
        done, version = 0, response.headers.get("ETag") or response.headers.get("Last-Modified")
        with ExitStack() as stack:
            while True:
                start = done
                try:
                    for chunk in response.iter_bytes():
                        done += len(chunk)
                        yield chunk
                    return
                except httpx.TransportError:
                    if not version or done == start:
                        raise
                logger.warning("%s was cut off after %s bytes; asking for the rest", response.url, f"{done:,}")
                time.sleep(FIRST_WAIT)
                stack.close()
                headers = {"Range": f"bytes={done}-", "If-Range": version}
                response = stack.enter_context(self.http.stream("GET", response.url, headers=headers))
                if not response.headers.get("Content-Range", "").startswith(f"bytes {done}-"):
                    raise EOFError("the file was cut off, and the server did not send the rest")

    def _attempt(self, url: str, read: Callable[[httpx.Response], T]) -> T | None:
        time.sleep(max(self.next_request - time.monotonic(), 0))
        self.next_request = time.monotonic() + self.interval
        try:
            with self.http.stream("GET", url) as response:
                if response.status_code == httpx.codes.NOT_FOUND:
                    return None
                _raise_for_status(url, response)
                return read(response)
        except NightcastError:
            raise
        except (httpx.HTTPError, EOFError, KeyError, TypeError, ValueError) as error:
            raise _FailedAttempt(f"{type(error).__name__}: {error}") from error
