"""Deciding whether the ledger's records still hold for a host's devices.

A device stays available only while it is known to be clean. A device that
could hold anything, even the host's own data, is quarantined, so that it is
not erased until an operator asks. One that could only have changed places with
a used device is cleaned.
"""

import collections
from collections.abc import Callable, Mapping, Sequence
import dataclasses

from nova_plugin.one_time_use import sharing
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.records import Device
from nova_plugin.one_time_use.records import Doubt
from nova_plugin.one_time_use.records import Facts
from nova_plugin.one_time_use.tracker import matching
from nova_plugin.one_time_use.tracker import updates
from nova_plugin.one_time_use.tracker.revisions import Revisions
from nova_plugin.one_time_use.transitions import Event
from nova_plugin.one_time_use.transitions import State


@dataclasses.dataclass(frozen=True)
class Evidence:
    """What is known of the devices outside the ledger."""

    #: The instance that has each address, if one has.
    holders: Mapping[str, str]
    revisions: Revisions
    #: Says whether Placement has a provider for the device that is tracked
    #: as one-time-use. Its reservation then says whether the device is clean.
    is_tracked: Callable[[Facts], bool]


def review(
    known: Sequence[Device],
    seen: Sequence[Facts],
    evidence: Evidence,
    quarantine_new: bool,
) -> list[Device]:
    """Return every record as it should be, given what the host has now."""
    known = [updates.upgraded(device, seen) for device in known]
    return _Review(known, seen, evidence, quarantine_new).devices()


@dataclasses.dataclass(frozen=True)
class _LookAlikes:
    """The other devices that a device without a serial could be."""

    #: Those that a server has used, or may have.
    used: Sequence[Facts] = ()
    #: Those that must not be erased until an operator asks.
    protected: Sequence[Facts] = ()


class _Review:
    def __init__(
        self,
        known: Sequence[Device],
        seen: Sequence[Facts],
        evidence: Evidence,
        quarantine_new: bool,
    ) -> None:
        self._known = known
        # What the ledger had at each address, whichever device is there now.
        self._occupants = collections.defaultdict(list)
        for device in known:
            if device.present:
                self._occupants[device.address].append(device)
        self._evidence = evidence
        self._quarantine_new = quarantine_new
        self._matches = matching.match(known, seen)
        self._seen = sharing.with_all_ports_flagged(
            seen, self._matches.records
        )

    def devices(self) -> list[Device]:
        return [
            *map(updates.missing, self._matches.missing),
            *(
                updates.with_drive(self._review(facts), facts).withheld()
                for facts in self._seen
                if facts.flagged or facts.address in self._matches.records
            ),
        ]

    def _review(self, facts: Facts) -> Device:
        old = self._matches.records.get(facts.address)
        occupants = self._occupants[facts.address]
        holder = self._evidence.holders.get(facts.address)
        device = updates.seen(old, facts, occupants, is_held=bool(holder))
        if old and _was_unprotected(old, facts):
            device = device.having(erased=False, verified=False)
        device = self._check_revision(device)
        if not device.is_guarded:
            return device
        if not holder:
            return self._review_idle(facts, old, device)
        if any(occupant.belongs_to_server for occupant in occupants):
            return self._review_held(facts, old, device, holder)
        return device.held_by(holder)

    def _check_revision(self, device: Device) -> Device:
        """Quarantine a device whose record is older than Nova's copy says."""
        revision = self._evidence.revisions.of(device)
        if revision <= device.revision:
            return device
        is_retired = self._evidence.revisions.is_retired(device)
        device = device.having(revision=revision)
        if is_retired and device.retirement is None:
            # Nova's copy does not have the operator's reason.
            device = device.having(retirement='')
        return _quarantined(
            device, Reason.of(Code.LEDGER_RESTORED), may_be_used=True
        )

    def _review_idle(
        self, facts: Facts, old: Device | None, device: Device
    ) -> Device:
        """Review a device that no server has."""
        alike = self._look_alikes(facts, old)
        if device.doubt or (
            device.state is State.QUARANTINED and not device.displaced
        ):
            if device.doubt is Doubt.NEW and alike.used:
                return _quarantined(
                    device, _may_be(alike.used[0]), may_be_used=True
                )
            return device
        may_be_used = bool(alike.used) or not device.is_clean
        if alike.used and device.is_clean and self._may_have_moved(facts, old):
            return _quarantined(
                device, _may_be(alike.used[0]), may_be_used=True
            )
        if reason := self._why_unknown(facts, old):
            return _quarantined(device, reason, may_be_used)
        if alike.protected and not device.belongs_to_server:
            reason = _may_be(alike.protected[0])
            return _quarantined(device, reason, may_be_used)
        if alike.used and device.is_clean:
            return device.queued(Event.MAY_BE_USED, _may_be(alike.used[0]))
        return device

    def _review_held(
        self, facts: Facts, old: Device | None, device: Device, holder: str
    ) -> Device:
        """Review the device at an address that a server already had."""
        reason = self._why_unknown(facts, old)
        if not reason and self._may_have_moved(facts, old):
            alike = self._look_alikes(facts, old)
            reason = _may_be(alike.used[0]) if alike.used else None
        if not reason:
            return device.held_by(holder)
        # Only a displaced device's own server may start with it, so without
        # an instance_id no server may.
        return device.after(
            Event.DISPLACED,
            Reason.of(Code.UNKNOWN_UNDER_SERVER, cause=reason, server=holder),
            displaced=True,
            instance_id=None,
            project_id=None,
        )

    def _why_unknown(self, facts: Facts, old: Device | None) -> Reason | None:
        """Say why nothing is known of what a device holds, if that is so."""
        if not self._quarantine_new:
            return None
        if old is None:
            reason = Reason.of(Code.NEVER_SEEN)
        elif matching.has_been_away(old, facts):
            return Reason.of(Code.WAS_AWAY)
        elif not old.is_clean:
            return None
        elif facts.flagged and not old.flagged:
            reason = Reason.of(Code.NEWLY_FLAGGED)
        elif not self._evidence.revisions.confirm(old):
            reason = Reason.of(Code.LEDGER_UNCONFIRMED)
        else:
            return None
        return None if self._placement_knows(facts, old) else reason

    def _placement_knows(self, facts: Facts, old: Device | None) -> bool:
        """Say whether the provider at this address tracks this very device."""
        if old:
            # The reservation of a returning device is about to be cleared.
            is_its_own = old.address == facts.address and old.is_available
        else:
            is_its_own = all(
                device.address != facts.address for device in self._known
            )
        return (
            is_its_own
            and facts.in_placement
            and self._evidence.is_tracked(facts)
        )

    def _may_have_moved(self, facts: Facts, old: Device | None) -> bool:
        """Say whether there is a sign that addresses have changed."""
        return (
            not (old and old.present)
            or facts.model in self._matches.renumbered
        )

    def _look_alikes(self, facts: Facts, old: Device | None) -> _LookAlikes:
        certain = self._matches.certain
        if old and old.id in certain:
            return _LookAlikes()
        may_have_moved = self._may_have_moved(facts, old)
        unclean = [
            device
            for device in self._known
            if device is not old
            and device.id not in certain
            and not device.is_clean
            and (device.present or may_have_moved)
            and matching.could_be_same(facts, device)
        ]
        used: list[Facts] = [
            device for device in unclean if device.doubt is not Doubt.NEW
        ]
        protected: list[Facts] = [
            device for device in unclean if device.doubt or device.displaced
        ]
        for other in self._seen if old else ():
            if other.model != facts.model or other.address == facts.address:
                continue
            if not other.flagged:
                # Nova gives an unflagged device to one server after another.
                if old and matching.could_be_same(old, other):
                    used.append(other)
            elif self._quarantine_new and (
                other.address not in self._matches.records
            ):
                protected.append(other)
        return _LookAlikes(used, protected)


def _was_unprotected(old: Device, facts: Facts) -> bool:
    """Say whether a device could have been used without the ledger's word."""
    return matching.has_been_away(old, facts) or (
        facts.flagged and not old.flagged and old.is_available
    )


def _may_be(other: Facts) -> Reason:
    state = other.state if isinstance(other, Device) else None
    return Reason.of(Code.MAY_BE_ANOTHER, address=other.address, state=state)


def _quarantined(device: Device, reason: Reason, may_be_used: bool) -> Device:
    if may_be_used and device.drive:
        device = device.exposed()
    if device.displaced:
        # It does not count as new, which "clean --new" would erase, because it
        # may hold a server's only copy of its data. That server is no longer
        # known to be its last user.
        return device.after(
            Event.DISPLACED,
            reason,
            since=device.since,
            displaced=True,
            instance_id=None,
            project_id=None,
        )
    if device.state is State.RETIRED:
        reason = device.why_retired(reason)
    doubt = Doubt.NEW_OR_USED if may_be_used else Doubt.NEW
    return device.after(Event.DOUBTED, reason, doubt=doubt)
