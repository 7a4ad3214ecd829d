"""Why the database cannot be written, in words for the user. They name no path, since /healthz is public."""

import errno
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from django.db import Error, InterfaceError, InternalError, OperationalError, connection
from django.template.defaultfilters import filesizeformat

# Jobs leave this much of a disk, or a tenth of a small one, for replies in flight, logins and pruning.
RESERVE_BYTES = 100 * 2**20

FULL = "The disk that holds the database is full. Free some space on it."
LOCKED = "Another program is holding the database's lock. Wait for it, or end it."
READ_ONLY = "The database is read-only. Check its disk and its permissions."
UNREACHABLE = "The database cannot be reached. Check that its server is running."
_UNWRITABLE = "The database's file cannot be written. Check its disk for space, quotas and faults."
_IN_SQLITE = {
    sqlite3.SQLITE_BUSY: LOCKED,
    sqlite3.SQLITE_LOCKED: LOCKED,
    sqlite3.SQLITE_PROTOCOL: LOCKED,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_NOMEM: "The database has run out of memory.",
}
_DISK_FULL_IN_POSTGRES, _READ_ONLY_IN_POSTGRES = "53100", "25006"
_PERMANENT_IN_POSTGRES = ("42", "54")  # a wrong statement, and one beyond the server's limits
NO_ROOM = "The disk that holds the database has no room for this import. Free some space on it."


class NoRoom(Exception):
    """An import would take the disk's reserve."""


def cause_of(error: BaseException | None) -> str:
    """Empty unless the error is one of storage, so that the same write may work later."""
    if isinstance(error, NoRoom):
        return NO_ROOM
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "A file cannot be written, because its disk or its quota is full. Free some space."
    if not isinstance(error, Error):
        return ""
    state = getattr(error.__cause__, "sqlstate", None) or ""
    if isinstance(error, InternalError) and state == _READ_ONLY_IN_POSTGRES:
        return READ_ONLY
    if not isinstance(error, OperationalError | InterfaceError):
        return ""
    # Drivers also report a statement that can never work, such as one on a missing column, this way.
    if isinstance(error.__cause__, sqlite3.Error):
        return _IN_SQLITE.get(getattr(error.__cause__, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF, "")
    if state.startswith(_PERMANENT_IN_POSTGRES):
        return ""
    if state == _DISK_FULL_IN_POSTGRES:
        return FULL
    return UNREACHABLE if state[:2] in ("", "08", "57") else f"The database refuses work (SQLSTATE {state})."


def free_and_reserved() -> tuple[int, int] | None:
    """Bytes on the database's disk. PostgreSQL does not tell them."""
    if connection.vendor != "sqlite":
        return None
    usage = shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent)
    return usage.free, min(RESERVE_BYTES, usage.total // 10)


def shortage(needed: int = 0) -> str:
    """Empty while the disk has more free than its reserve, after `needed` more bytes."""
    free, reserved = free_and_reserved() or (needed, 0)
    free -= needed
    # A file that cannot shrink keeps what was pruned as free pages. Its log still needs the disk.
    if free >= reserved or (free >= reserved // 2 and free + _free_in_the_file() >= reserved):
        return ""
    return (
        f"The disk that holds the database is full: it has {filesizeformat(free)} free, and jobs need "
        f"{filesizeformat(reserved)}. Free some space on it."
    )


def check_room(needed: int = 0) -> None:
    if shortage(needed):
        raise NoRoom


def _free_in_the_file() -> int:
    """On a connection of its own, since an event loop asks too."""
    address = f"{Path(connection.settings_dict['NAME']).resolve().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True, timeout=0)) as database:
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return database.execute(query).fetchone()[0]
    return 0
