"""Telling whether a drive's firmware has changed.

A server that has a drive can commit a firmware image to it, which no erase
undoes. The image may be running, or wait in a slot for a later reset.
"""

import dataclasses
import itertools
from typing import Self

from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason


@dataclasses.dataclass(frozen=True)
class Firmware:
    """A drive's firmware at one moment. What was not read is None."""

    #: The revision that is running.
    running: str | None = None
    #: The revision in each slot, with '' for an empty slot.
    slots: tuple[str, ...] | None = None
    #: The slot whose firmware will run after the next reset, from 1.
    next_slot: int | None = None

    @property
    def after_reset(self) -> str | None:
        """The revision that will run after the next reset."""
        in_slot = dict(enumerate(self.slots or (), start=1))
        return in_slot.get(self.next_slot or 0) or None

    def covers(self, earlier: Self) -> bool:
        """Say whether this reading has all that an earlier one has."""
        return (self.running is not None or earlier.running is None) and (
            self.slots is not None or earlier.slots is None
        )

    def change_since(self, before: Self) -> Reason | None:
        """Say how the firmware differs from an earlier reading, if it does."""
        if self.running is None:
            return None
        running_before = before.running or self.running
        # Handing a drive to a guest resets it, which starts an image that an
        # operator has staged.
        if self.running not in (running_before, before.after_reset):
            return Reason.of(
                Code.FIRMWARE_RUNNING,
                before=running_before,
                after=self.running,
            )
        if self.slots is None:
            return None
        if before.slots is None:
            is_staged = self.after_reset not in (None, self.running)
        else:
            is_staged = self.next_slot != before.next_slot
        if is_staged:
            return Reason.of(
                Code.FIRMWARE_STAGED,
                before=running_before,
                after=self.after_reset,
                slot=self.next_slot,
            )
        if before.slots is None:
            return None
        return _change_in_slots(before.slots, self.slots)


def _change_in_slots(
    before: tuple[str, ...], after: tuple[str, ...]
) -> Reason | None:
    pairs = itertools.zip_longest(before, after, fillvalue='')
    for slot, (old, new) in enumerate(pairs, start=1):
        if old != new:
            return Reason.of(
                Code.FIRMWARE_IN_SLOT,
                slot=slot,
                before=old or None,
                after=new or None,
            )
    return None
