"""The tables of the ledger's database, in the current format."""

import enum

#: The format of the database, which is its ``user_version``.
VERSION = 2

DEVICES = ('CREATE TABLE devices (id TEXT PRIMARY KEY, record TEXT NOT NULL)',)
EVENTS = (
    # AUTOINCREMENT keeps the number of a deleted entry from being used again.
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        device TEXT NOT NULL,
        time TEXT NOT NULL,
        record TEXT NOT NULL
    )""",
    'CREATE INDEX events_of_device ON events (device)',
    'CREATE INDEX events_by_time ON events (time)',
    """CREATE TABLE outbox (
        channel TEXT NOT NULL,
        event INTEGER NOT NULL,
        PRIMARY KEY (channel, event)
    ) WITHOUT ROWID""",
)


class Channel(enum.StrEnum):
    """Where an entry of the history is sent. Each has a queue of its own."""

    #: Every entry, to the audit trail.
    AUDIT = 'audit'
    #: Every entry, as a notification of the compute service.
    UPDATES = 'updates'
    #: The end of each clean, as a notification of the cleaner.
    CLEANS = 'cleans'
