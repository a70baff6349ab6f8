"""The tables of the ledger's database, in the current format."""

import enum

#: The format of the database, which is its ``user_version``.
VERSION = 2

DEVICES = ('CREATE TABLE devices (id TEXT PRIMARY KEY, record TEXT NOT NULL)',)
#: A random value that any change of ``devices`` replaces, even one by hand.
#: Unlike a counter, it does not come round again after a backup is restored.
STAMP = (
    'CREATE TABLE stamp (value BLOB NOT NULL)',
    'INSERT INTO stamp VALUES (randomblob(16))',
    *(
        f'CREATE TRIGGER stamp_{change} AFTER {change} ON devices '
        f'BEGIN UPDATE stamp SET value = randomblob(16); END'
        for change in ('insert', 'update', 'delete')
    ),
)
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
