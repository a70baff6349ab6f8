"""Telling a damaged database from one that cannot be used just now."""

import contextlib
import sqlite3

from nova_plugin.one_time_use.store import migration
from nova_plugin.one_time_use.store import schema
from nova_plugin.one_time_use.store import serialization

#: What the parsing of a damaged record raises.
BAD_RECORD = (AttributeError, KeyError, RecursionError, TypeError, ValueError)

# These come from the host, or from another user of the database.
_PASSING = frozenset(
    {
        sqlite3.SQLITE_BUSY,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_INTERRUPT,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_LOCKED,
        sqlite3.SQLITE_NOMEM,
        sqlite3.SQLITE_PERM,
        sqlite3.SQLITE_PROTOCOL,
        sqlite3.SQLITE_READONLY,
        sqlite3.SQLITE_SCHEMA,
    }
)


class Damage(Exception):
    """What was read is not a whole ledger of the current format."""


class _Busy(TimeoutError):
    """A copy could not be made, because the database is locked."""


#: Everything that the use of a database raises when it fails.
ERRORS = (Damage, MemoryError, OSError, sqlite3.Error, *BAD_RECORD)


def code_of(error: BaseException) -> int:
    """Return SQLite's primary result code, or 0 for another kind of error."""
    return getattr(error, 'sqlite_errorcode', 0) & 0xFF


def is_busy(error: BaseException) -> bool:
    """Say whether another connection's lock has caused an error."""
    return isinstance(error, _Busy) or code_of(error) == sqlite3.SQLITE_BUSY


def is_passing(error: BaseException) -> bool:
    """Say whether an error is sure to say nothing of the file's content."""
    return (
        isinstance(error, MemoryError | OSError) or code_of(error) in _PASSING
    )


def format_of(db: sqlite3.Connection) -> int:
    version: int = db.execute('PRAGMA user_version').fetchone()[0]
    return version


def check_format(version: int) -> None:
    if version != schema.VERSION:
        raise Damage(f'its format is {version}, and not {schema.VERSION}')


def upgrade(db: sqlite3.Connection) -> None:
    """Bring a database to the current format, in the caller's transaction."""
    if format_of(db) == 1:
        migration.to_format_2(db)
        for statement in schema.STAMP:
            db.execute(statement)


def check(db: sqlite3.Connection) -> None:
    """Read all of a database. A damaged history entry is not an error."""
    check_format(format_of(db))
    (verdict,) = db.execute('PRAGMA integrity_check(1)').fetchone()
    if verdict != 'ok':
        raise Damage(verdict)
    db.execute('SELECT 1 FROM events, outbox LIMIT 1').fetchall()
    if len(db.execute('SELECT value FROM stamp').fetchall()) != 1:
        raise Damage('it has lost its stamp')
    for (text,) in db.execute('SELECT record FROM devices').fetchall():
        serialization.load_device(text)


def check_copy(db: sqlite3.Connection) -> None:
    """Check a copy in memory, so that a failed read is not taken for damage.

    A query reports the disk's EIO as SQLITE_CORRUPT, and a backup does not.
    Python must not read the file itself: closing it would drop the locks that
    SQLite holds on it for other threads.
    """
    with contextlib.closing(sqlite3.connect(':memory:')) as copy:
        db.backup(copy, progress=_give_up_if_busy)
        upgrade(copy)
        check(copy)


def _give_up_if_busy(status: int, remaining: int, total: int) -> None:
    # Python would try again for ever.
    if status & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise _Busy('database is locked')
