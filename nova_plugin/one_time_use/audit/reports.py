"""Taking a host's report, and noticing what the audit trail has missed."""

from collections.abc import Sequence
import dataclasses

import sqlalchemy as sa

from nova_plugin.one_time_use.audit import hosts
from nova_plugin.one_time_use.audit import recording
from nova_plugin.one_time_use.audit import tables
from nova_plugin.one_time_use.audit.entries import Entry
from nova_plugin.one_time_use.audit.entries import Summary
from nova_plugin.one_time_use.reasons import Code


def accept(
    engine: sa.Engine, host: str, summary: Summary, sent: Sequence[Entry]
) -> int | None:
    """Store a report.

    :returns: None, or the number after which the host has to send its entries
        again, as when the database has been restored from a backup.
    """
    last_stored, damaged = hosts.progress(engine, host)
    changes = recording.changes_of_presence(engine, host, summary.devices)
    has_lost_events = (
        summary.damaged > damaged
        or tables.Presence.FORGOTTEN in changes.values()
        or any(Code.LEDGER_RESTORED in entry.codes for entry in sent)
    )
    if summary.last_sent > last_stored:
        missing = summary.last_sent - last_stored + len(sent)
        behind = dataclasses.replace(
            summary, last_sent=last_stored, unsent=summary.unsent + missing
        )
        hosts.note_report(engine, host, behind, has_lost_events)
        return last_stored
    recording.record(engine, sent)
    last_sent = max([summary.last_sent, *(entry.number for entry in sent)])
    stored = dataclasses.replace(summary, last_sent=last_sent)
    # A loss is noted first, because the next step removes the sign of it.
    hosts.note_report(engine, host, stored, has_lost_events)
    recording.note_presence(engine, host, summary.devices)
    return None
