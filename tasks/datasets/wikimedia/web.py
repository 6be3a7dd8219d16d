"""Requests as Wikimedia asks for them: one at a time, paced, in the operator's name, and heeding Retry-After."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Self, TypeVar

import httpx

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.operating import Wikimedia

ADDRESSES = {
    "api": "https://wikimedia.org/api/rest_v1/metrics/pageviews",
    "dumps": "https://dumps.wikimedia.org/other/pageview_complete",
}
ATTEMPTS = 5
FIRST_WAIT, LONGEST_WAIT = 5.0, 900

T = TypeVar("T")
logger = logging.getLogger(__name__)


def _retry_after(header: str) -> float | None:
    """The header is a number of seconds or a date."""
    if header.isdecimal():
        return float(header)
    with suppress(TypeError, ValueError):
        return max((parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds(), 0)
    return None


class Web:
    def __init__(self, settings: Wikimedia) -> None:
        self.address = (settings.url or ADDRESSES[settings.via]).rstrip("/")
        self.pause, self.next = 60 / settings.requests_per_minute, 0.0
        agent = f"Nightcast-bot/{version('nightcast')} ({settings.contact}) httpx/{httpx.__version__}"
        self.client = httpx.Client(headers={"User-Agent": agent}, timeout=60, follow_redirects=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def get(self, path: str, read: Callable[[httpx.Response], T]) -> T | None:
        """What `read` makes of the streamed answer; None for a 404. An answer that is cut or garbled is asked again."""
        url = f"{self.address}/{path}"
        for attempt in range(ATTEMPTS):
            time.sleep(max(self.next - time.monotonic(), 0))
            self.next, asked = time.monotonic() + self.pause, None
            try:
                with self.client.stream("GET", url) as response:
                    if response.status_code == 404:
                        return None
                    if response.is_success:
                        return read(response)
                    problem, asked = f"status {response.status_code}", response.headers.get("Retry-After")
                    if response.status_code != 429 and not response.is_server_error:
                        raise NightcastError(f"{url} was refused with {problem}; check `contact`, `url` and the page.")
            except NightcastError:
                raise
            except (httpx.HTTPError, EOFError, KeyError, TypeError, ValueError) as error:
                problem = f"{type(error).__name__}: {error}"
            if (wait := _retry_after(asked or "")) is None:
                wait = FIRST_WAIT * 2**attempt
            if wait > LONGEST_WAIT:
                raise NightcastError(f"Wikimedia asks for a pause of {wait:,.0f} s ({problem}); run again after that.")
            logger.warning("%s failed (%s)", url, problem)
            self.next = max(self.next, time.monotonic() + wait)
        raise NightcastError(
            f"{url} failed {ATTEMPTS} times, last with {problem}. Nothing was stored; run again later."
        )
