"""The kinds of place from which data comes, and the passwords in their addresses.

A password is taken out of its address as soon as that is seen, and kept only in this process. So no config, log, report
or tracked run can hold one.
"""

import re
from pathlib import Path
from urllib.parse import unquote

from nightcast.data_contracts.errors import NightcastError

DATASET, S3, HIDDEN = "dataset:", "s3://", "***"
_ADDRESS = re.compile(r"[A-Za-z][\w+]+://")
_PASSWORD = re.compile(r"^([\w+]+://[^:/]*):(.*)@(?=[^@]*$)")
_IN_QUERY = re.compile(r"(?i)([?&](?:\w*password|passwd|pwd|\w*token|\w*secret|odbc_connect)=)([^&]*)")
_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(.+)")

_whole_addresses: dict[str, str] = {}


def is_address(location: object) -> bool:
    return isinstance(location, str) and bool(_ADDRESS.match(location))


def is_database(location: str) -> bool:
    return is_address(location) and not location.startswith(S3)


def sqlite_file(location: str) -> Path | None:
    return Path(found[2]) if (found := _SQLITE.fullmatch(location)) else None


def anchored(address: str, folder: Path) -> str:
    """Without its password; and if it is a SQLite file's, with that file's whole path."""
    if found := _SQLITE.fullmatch(address):
        return f"{found[1]}{folder / Path(found[2]).expanduser()}"
    return hidden(address)


def hidden(location: str) -> str:
    """Any location, with stars for its password."""
    if not is_address(location):
        return location
    shown = _PASSWORD.sub(rf"\1:{HIDDEN}@", _IN_QUERY.sub(rf"\1{HIDDEN}", location))
    if shown != location:
        if location.startswith(S3):
            raise NightcastError("An s3:// address takes no keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        _whole_addresses[shown] = location
    return shown


def revealed(address: str) -> tuple[str, str | None]:
    """The address less any password before its host, and that password. Without it, a driver may find its own."""
    query_free = _IN_QUERY.sub(lambda one: "" if one[2] == HIDDEN else one[0], _whole_addresses.get(address, address))
    place, mark, query = query_free.partition("?") if _IN_QUERY.search(query_free) else (query_free, "", "")
    password = found[2] if (found := _PASSWORD.match(place)) and found[2] != HIDDEN else None
    return _PASSWORD.sub(r"\1@", place) + mark + query, password and unquote(password)


def last_name(location: str) -> str:
    """That of its file, or of its database."""
    return Path(location.partition("?")[0] if is_address(location) else location).name
