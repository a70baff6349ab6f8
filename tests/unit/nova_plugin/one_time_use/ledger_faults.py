"""Real causes of a ledger's passing faults, and counts of its work."""

import contextlib
import resource
import signal
import sqlite3
from unittest import mock

from nova_plugin.one_time_use.store import serialization


@contextlib.contextmanager
def _limited(kind, limit):
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, hard))
    try:
        yield
    finally:
        resource.setrlimit(kind, (soft, hard))


def no_descriptors():
    """Have every opening of a file fail with EMFILE, in every thread."""
    return _limited(resource.RLIMIT_NOFILE, 0)


@contextlib.contextmanager
def no_room():
    """Have every write to a file fail, in every thread."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        with _limited(resource.RLIMIT_FSIZE, 0):
            yield
    finally:
        signal.signal(signal.SIGXFSZ, handler)


@contextlib.contextmanager
def locked(ledger, mode='EXCLUSIVE'):
    """Hold the database's lock. IMMEDIATE keeps out only writers."""
    file = ledger.folder / 'ledger.sqlite'
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.execute(f'BEGIN {mode}')
        yield


@contextlib.contextmanager
def counting(owner, name):
    """Yield a mock that is called whenever a function or method is."""
    calls, function = mock.Mock(), getattr(owner, name)

    def counted(*args, **kwargs):
        calls()
        return function(*args, **kwargs)

    with mock.patch.object(owner, name, counted):
        yield calls


def counting_parses():
    return counting(serialization, 'load_device')


@contextlib.contextmanager
def counting_rows():
    """Yield a list of the rows that are read from any ledger."""
    rows, connect = [], sqlite3.connect

    def count(cursor, row):
        rows.append(row)
        return row

    def counted(database, *args, **kwargs):
        db = connect(database, *args, **kwargs)
        if 'ledger.sqlite' in str(database):
            db.row_factory = count
        return db

    with mock.patch.object(sqlite3, 'connect', counted):
        yield rows
