"""The states of a device, and every legal change from one to another.

``Device.after()`` is the only way to change a device's state, and it looks
the change up here. The ledger refuses a record whose state was changed in any
other way. The manual's diagram is drawn from :data:`TABLE`.
"""

import enum


class State(enum.StrEnum):
    AVAILABLE = 'available'
    IN_USE = 'in-use'
    DIRTY = 'dirty'
    CLEANING = 'cleaning'
    QUARANTINED = 'quarantined'
    #: Clean, but Placement may still have the device reserved.
    RETURNING = 'returning'
    #: Clean when last checked, and withheld until the cleaner checks again.
    CHECKING = 'checking'
    #: Kept out of use until an operator releases it.
    RETIRED = 'retired'


class Event(enum.StrEnum):
    #: A claim has burned the device for a server.
    CLAIMED = 'claimed'
    #: Placement refused the burn because of another writer, so it is retried.
    CLAIM_RETRIED = 'claim-retried'
    #: The claim failed after the burn, and before the guest had the device.
    CLAIM_FAILED = 'claim-failed'
    #: An allocation, a claim or a guest holds the device without a burn.
    FOUND_IN_USE = 'found-in-use'
    #: No allocation, claim or guest holds the device any longer.
    VACATED = 'vacated'

    CLEAN_STARTED = 'clean-started'
    CLEAN_SUCCEEDED = 'clean-succeeded'
    #: The clean failed or was interrupted, and will be tried again.
    CLEAN_FAILED = 'clean-failed'
    #: The last attempt has failed, or a cleaner has found the device unfit.
    CLEAN_ABANDONED = 'clean-abandoned'
    #: Placement no longer has the clean device reserved.
    RETURNED = 'returned'
    #: Another port of the same drive is not clean.
    PORT_NOT_CLEAN = 'port-not-clean'

    #: A clean drive's write counters have to be read before its next use.
    CHECK_NEEDED = 'check-needed'
    #: The counters are as they were, or there are none to compare with.
    CHECK_PASSED = 'check-passed'
    #: The counters have changed while the drive was idle.
    FOUND_WRITTEN = 'found-written'
    #: The same, and the host itself is using the drive.
    FOUND_MOUNTED = 'found-mounted'
    #: A drive that would be clean has firmware that its last user chose.
    FIRMWARE_CHANGED = 'firmware-changed'

    #: An operator ran ``openstack otu device clean``.
    CLEAN_REQUESTED = 'clean-requested'
    #: An operator ran ``openstack otu device release``.
    RELEASED = 'released'
    #: An operator ran ``openstack otu device retire``, and no erase is due.
    RETIRED = 'retired'
    #: Somebody else has reserved the device in Placement.
    FOUND_RESERVED = 'found-reserved'
    #: An operator has set ``reserved=0``, which says that the device is clean.
    UNRESERVED = 'unreserved'

    #: The device has left its PCI address.
    MOVED = 'moved'
    #: A device that was recorded as clean may hold a server's data.
    MAY_BE_USED = 'may-be-used'
    #: The ledger's record no longer says what the device holds.
    DOUBTED = 'doubted'
    #: The device has moved to a server's PCI address, or away from one.
    DISPLACED = 'displaced'


#: The state of a record to which no event has happened yet. A new record is
#: checked, and by default quarantined, before it is first stored.
INITIAL = State.AVAILABLE

#: From, event, to.
TABLE = (
    # A server's use of the device
    (State.AVAILABLE, Event.CLAIMED, State.IN_USE),
    (State.IN_USE, Event.CLAIM_RETRIED, State.AVAILABLE),
    (State.IN_USE, Event.CLAIM_FAILED, State.RETURNING),
    (State.IN_USE, Event.VACATED, State.DIRTY),
    (State.AVAILABLE, Event.FOUND_IN_USE, State.IN_USE),
    (State.IN_USE, Event.FOUND_IN_USE, State.IN_USE),
    (State.DIRTY, Event.FOUND_IN_USE, State.IN_USE),
    (State.CLEANING, Event.FOUND_IN_USE, State.IN_USE),
    (State.QUARANTINED, Event.FOUND_IN_USE, State.IN_USE),
    (State.RETURNING, Event.FOUND_IN_USE, State.IN_USE),
    (State.CHECKING, Event.FOUND_IN_USE, State.IN_USE),
    (State.RETIRED, Event.FOUND_IN_USE, State.IN_USE),
    # Cleaning
    (State.DIRTY, Event.CLEAN_STARTED, State.CLEANING),
    (State.CLEANING, Event.CLEAN_SUCCEEDED, State.RETURNING),
    (State.CLEANING, Event.CLEAN_FAILED, State.DIRTY),
    (State.CLEANING, Event.CLEAN_ABANDONED, State.QUARANTINED),
    (State.RETURNING, Event.RETURNED, State.AVAILABLE),
    (State.AVAILABLE, Event.PORT_NOT_CLEAN, State.RETURNING),
    (State.RETURNING, Event.PORT_NOT_CLEAN, State.RETURNING),
    # A drive's write counters and firmware
    (State.AVAILABLE, Event.CHECK_NEEDED, State.CHECKING),
    (State.RETURNING, Event.CHECK_NEEDED, State.CHECKING),
    (State.CHECKING, Event.CHECK_PASSED, State.RETURNING),
    (State.AVAILABLE, Event.FOUND_WRITTEN, State.DIRTY),
    (State.RETURNING, Event.FOUND_WRITTEN, State.DIRTY),
    (State.CHECKING, Event.FOUND_WRITTEN, State.DIRTY),
    (State.QUARANTINED, Event.FOUND_WRITTEN, State.QUARANTINED),
    (State.RETIRED, Event.FOUND_WRITTEN, State.RETIRED),
    (State.AVAILABLE, Event.FOUND_MOUNTED, State.QUARANTINED),
    (State.RETURNING, Event.FOUND_MOUNTED, State.QUARANTINED),
    (State.CHECKING, Event.FOUND_MOUNTED, State.QUARANTINED),
    (State.AVAILABLE, Event.FIRMWARE_CHANGED, State.QUARANTINED),
    (State.RETURNING, Event.FIRMWARE_CHANGED, State.QUARANTINED),
    (State.CHECKING, Event.FIRMWARE_CHANGED, State.QUARANTINED),
    # An operator's actions
    (State.AVAILABLE, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.DIRTY, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.CLEANING, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.QUARANTINED, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.RETURNING, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.CHECKING, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.RETIRED, Event.CLEAN_REQUESTED, State.DIRTY),
    (State.DIRTY, Event.RELEASED, State.RETURNING),
    (State.CLEANING, Event.RELEASED, State.RETURNING),
    (State.QUARANTINED, Event.RELEASED, State.RETURNING),
    (State.RETURNING, Event.RELEASED, State.RETURNING),
    (State.CHECKING, Event.RELEASED, State.RETURNING),
    (State.RETIRED, Event.RELEASED, State.RETURNING),
    (State.AVAILABLE, Event.RETIRED, State.RETIRED),
    (State.QUARANTINED, Event.RETIRED, State.RETIRED),
    (State.RETURNING, Event.RETIRED, State.RETIRED),
    (State.CHECKING, Event.RETIRED, State.RETIRED),
    (State.RETIRED, Event.RETIRED, State.RETIRED),
    (State.AVAILABLE, Event.FOUND_RESERVED, State.DIRTY),
    (State.DIRTY, Event.UNRESERVED, State.AVAILABLE),
    # Hardware that has moved, and records that cannot be trusted
    (State.AVAILABLE, Event.MOVED, State.RETURNING),
    (State.CLEANING, Event.MOVED, State.DIRTY),
    (State.AVAILABLE, Event.MAY_BE_USED, State.DIRTY),
    (State.RETURNING, Event.MAY_BE_USED, State.DIRTY),
    (State.CHECKING, Event.MAY_BE_USED, State.DIRTY),
    (State.AVAILABLE, Event.DOUBTED, State.QUARANTINED),
    (State.IN_USE, Event.DOUBTED, State.QUARANTINED),
    (State.DIRTY, Event.DOUBTED, State.QUARANTINED),
    (State.CLEANING, Event.DOUBTED, State.QUARANTINED),
    (State.QUARANTINED, Event.DOUBTED, State.QUARANTINED),
    (State.RETURNING, Event.DOUBTED, State.QUARANTINED),
    (State.CHECKING, Event.DOUBTED, State.QUARANTINED),
    (State.RETIRED, Event.DOUBTED, State.RETIRED),
    (State.AVAILABLE, Event.DISPLACED, State.QUARANTINED),
    (State.IN_USE, Event.DISPLACED, State.QUARANTINED),
    (State.DIRTY, Event.DISPLACED, State.QUARANTINED),
    (State.CLEANING, Event.DISPLACED, State.QUARANTINED),
    (State.QUARANTINED, Event.DISPLACED, State.QUARANTINED),
    (State.RETURNING, Event.DISPLACED, State.QUARANTINED),
    (State.CHECKING, Event.DISPLACED, State.QUARANTINED),
    (State.RETIRED, Event.DISPLACED, State.QUARANTINED),
)

#: The events after which an erased device is still known to be erased.
KEEPING_ERASURE = frozenset(
    {
        Event.CHECK_NEEDED,
        Event.CHECK_PASSED,
        Event.MOVED,
        Event.PORT_NOT_CLEAN,
        Event.RELEASED,
        Event.RETIRED,
        Event.RETURNED,
    }
)
#: The events after which a drive's counters are still expected to be the same.
#: A claim may be undone before its guest has the drive.
KEEPING_BASELINE = KEEPING_ERASURE | {
    Event.CLAIMED,
    Event.CLAIM_FAILED,
    Event.CLAIM_RETRIED,
}
#: The events after which a server has had a device, or may have.
EXPOSING = frozenset({Event.CLAIMED, Event.FOUND_IN_USE, Event.MAY_BE_USED})

_TARGETS = {(source, event): target for source, event, target in TABLE}


class IllegalTransition(Exception):
    """A change of state that the table does not have, which is a bug."""


def next_state(state: State, event: Event) -> State:
    """Return the state to which an event leads.

    :raises IllegalTransition: If the event cannot happen in this state.
    """
    try:
        return _TARGETS[state, event]
    except KeyError:
        raise IllegalTransition(
            f'The event {event} cannot happen to a device that is {state}.'
        ) from None
