"""Downloads one file with Pooch, and tells the faults that may pass from those that will not."""

import io
import logging
import sys
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pooch
import requests

from nightcast.data_contracts.errors import NightcastError, TransientError

MAX_BYTES = 1 << 31
CHUNK_BYTES = 1 << 16
TIMEOUT_SECONDS = 60
_NO_WHOLE_ANSWER = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)

logger = logging.getLogger(__name__)


class _Unwanted(Exception):
    """An answer that cannot be the data. Its text says what the server sent."""


class _LimitedFile(io.BufferedWriter):
    def write(self, chunk: Any) -> int:
        if self.tell() + len(chunk) > MAX_BYTES:
            raise _Unwanted("over 2 GB, which is the limit")
        return super().write(chunk)


def _refuse_web_page(response: requests.Response, **_: object) -> None:
    if response.status_code == HTTPStatus.OK and "html" in response.headers.get("content-type", ""):
        raise _Unwanted("a web page, and no data")


def _stream(url: str, path: str, registry: object) -> None:
    """Pooch's own downloader, writing to a file of limited size."""
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty() and logger.isEnabledFor(logging.INFO),
        chunk_size=CHUNK_BYTES,
        timeout=TIMEOUT_SECONDS,
        # Zenodo refuses the names that some HTTP libraries give themselves.
        headers={"User-Agent": f"Nightcast/{version('nightcast')} (time-series forecasting; fetches public data sets)"},
        hooks={"response": _refuse_web_page},
    )
    with _LimitedFile(io.FileIO(path, "w")) as file:
        downloader(url, file, registry)


def download(url: str, checksum: str | None, folder: Path, advice: str) -> Path:
    """Download into `folder`. A checksum is written as in "md5:8381...". `advice` ends the message of any error."""
    logger.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)  # It would print advice that is meant for programmers.
    try:
        return Path(pooch.retrieve(url, checksum, "download", folder, downloader=_stream))
    except _Unwanted as error:
        raise NightcastError(f"{url} sent {error}. {advice}") from None
    except requests.HTTPError as error:
        assert error.response is not None
        status = error.response.status_code
        may_pass = status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR
        kind = TransientError if may_pass else NightcastError
        raise kind(f"{url} answered with status {status} and no data. {advice}") from None
    except requests.RequestException as error:
        kind = TransientError if isinstance(error, _NO_WHOLE_ANSWER) else NightcastError
        raise kind(f"Could not download {url} ({error}). {advice}") from None
    except ValueError:  # Pooch has no narrower type for it.
        raise NightcastError(f"{url} did not match its published checksum, so it was not kept. {advice}") from None
