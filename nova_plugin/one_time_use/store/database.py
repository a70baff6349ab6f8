"""The ledger's SQLite file: making it, and connecting to it.

Each use has a connection of its own, so any thread may call, and a file that
has been replaced is never read through an old descriptor.

SQLite never waits for a lock itself. It would do so in C, which under eventlet
stops the whole of nova-compute, heartbeats included.
"""

from collections.abc import Callable, Iterator
import contextlib
import os
import pathlib
import shutil
import sqlite3
import stat
import tempfile

import tenacity

from nova_plugin import compat
from nova_plugin.one_time_use.store import faults
from nova_plugin.one_time_use.store import integrity
from nova_plugin.one_time_use.store import schema
from nova_plugin.one_time_use.store.timeouts import Timeouts

_NAME = 'ledger.sqlite'
_LONGEST_BUSY_TIMEOUT = 30
_RETRY_INTERVAL = 0.005
# A writer that is stuck keeps out other writers, but not always readers.
_READ, _WRITE = 'read', 'write'


class Database:
    def __init__(self, folder: pathlib.Path, timeouts: Timeouts) -> None:
        self._folder = folder
        self._file = folder / _NAME
        self._timeouts = timeouts
        self._was_damaged = False

    def create(self) -> None:
        parent = self._folder.parent
        try:
            parent.mkdir(parents=True, exist_ok=True)
            draft = pathlib.Path(tempfile.mkdtemp(prefix='.new', dir=parent))
            try:
                _write_tables(draft / _NAME)
                _sync(draft)
                draft.rename(self._folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            _sync(parent)
            _sync(parent.parent)
        except (MemoryError, OSError, sqlite3.Error) as exc:
            raise faults.LedgerError(
                f'The ledger of one_time_use devices cannot be made in '
                f'{parent}: {exc}. See [outfitter] device_ledger_path.'
            ) from exc

    def upgrade(self) -> None:
        with self._connection(_READ) as db:
            if integrity.format_of(db) != 1:
                return
        with self._connection(_WRITE) as db:
            integrity.upgrade(db)

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """Begin a transaction that only reads."""
        return self._current(_READ)

    def writing(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """Begin a transaction that is committed unless its block raises."""
        return self._current(_WRITE)

    @contextlib.contextmanager
    def _current(self, access: str) -> Iterator[sqlite3.Connection]:
        with self._connection(access) as db:
            version = integrity.format_of(db)
            if 1 <= version < schema.VERSION:
                raise faults.NotUpgraded(
                    f'The ledger in {self._folder} has format {version}. '
                    f'Restart outfitter-nova-compute, which upgrades it to '
                    f'format {schema.VERSION}.'
                )
            integrity.check_format(version)
            yield db

    @contextlib.contextmanager
    def _connection(self, access: str) -> Iterator[sqlite3.Connection]:
        if self._was_damaged:
            # This transaction may not touch the damaged part.
            self._check_for_damage()
        try:
            # Closing it rolls back what has not been committed.
            with contextlib.closing(self._connect()) as db:
                retrying = self._while_busy(access)
                retrying(_begin_writing if access == _WRITE else _begin, db)
                yield db
                if access == _WRITE:
                    # This waits for the disk, and for readers to finish.
                    retrying(compat.run_blocking, db.commit)
        except integrity.ERRORS as exc:
            if integrity.is_busy(exc):
                self._timeouts.expired(access)
            elif not integrity.is_passing(exc) or self._is_gone():
                self._check_for_damage()
            raise faults.unusable(self._folder, exc) from exc
        self._timeouts.acquired(access)

    def _connect(self) -> sqlite3.Connection:
        uri = f'{self._file.as_uri()}?mode=rw'
        return sqlite3.connect(
            uri, timeout=0, uri=True, check_same_thread=False
        )

    def _while_busy(self, access: str) -> Callable[..., object]:
        """Return a function that repeats a call while the file is locked."""
        timeout = min(self._timeouts.of(access), _LONGEST_BUSY_TIMEOUT)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(integrity.is_busy),
            wait=tenacity.wait_fixed(_RETRY_INTERVAL),
            stop=tenacity.stop_after_delay(timeout),
            reraise=True,
        )

    def _check_for_damage(self) -> None:
        """Look at the whole file, and raise Unreadable if it is damaged."""
        self._was_damaged = False
        try:
            if self._is_gone():
                raise integrity.Damage(f'it has no file {_NAME}')
            with contextlib.closing(self._connect()) as db:
                retrying = self._while_busy(_READ)
                retrying(compat.run_blocking, integrity.check_copy, db)
        except integrity.ERRORS as exc:
            if integrity.is_passing(exc):
                raise faults.unusable(self._folder, exc) from exc
            self._was_damaged = True
            raise faults.unreadable(self._folder, exc) from exc

    def _is_gone(self) -> bool:
        try:
            return not stat.S_ISREG(self._file.stat().st_mode)
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError:
            return False


def _begin(db: sqlite3.Connection) -> None:
    if not db.in_transaction:
        db.execute('BEGIN')
    # The first read takes the lock, which lasts until the transaction ends.
    integrity.format_of(db)


def _begin_writing(db: sqlite3.Connection) -> None:
    # With a lower setting, a power cut can undo a commit.
    db.execute('PRAGMA synchronous = EXTRA')
    db.execute('BEGIN IMMEDIATE')


def _write_tables(file: pathlib.Path) -> None:
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        db.execute('BEGIN')
        for statement in (*schema.DEVICES, *schema.STAMP, *schema.EVENTS):
            db.execute(statement)
        db.execute(f'PRAGMA user_version = {schema.VERSION}')


def _sync(folder: pathlib.Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
