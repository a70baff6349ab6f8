"""Choosing the freshest document, and putting it into effect."""

from __future__ import annotations

from collections.abc import Callable
import dataclasses
import pathlib
import time

from guest_udev import document
from guest_udev import drive
from guest_udev import errors
from guest_udev import matching
from guest_udev import names
from guest_udev import service
from guest_udev import state
from guest_udev import sysfs
from guest_udev import udev

# Stock Nova can serve an old document for 19 s after a change.
_SETTLED_SECONDS = 25
_GIVE_UP_SECONDS = 300
_FIRST_PAUSE = 2
_RETRY_PAUSE = 3


class Refresher:
    """A step that fails leaves the document in use, and so its links."""

    def __init__(self, root: pathlib.Path, say: Callable[[str], None]) -> None:
        self._sysfs = sysfs.Sysfs(root)
        self._state = state.State(root)
        self._say = say
        self._said: set[str] = set()

    def once(self) -> bool:
        """Use the freshest document. Tell whether any could be read now."""
        saved = self.offline()
        if not self.is_guest():
            raise errors.Error(
                'This machine is not an OpenStack guest: it has neither '
                "Nova's product name nor a config drive."
            )
        return self.online() or bool(
            saved and saved.document.origin == document.DRIVE
        )

    def follow(self) -> None:
        """Ask until the service must have heard of a device's coming."""
        began, pause = time.monotonic(), _FIRST_PAUSE
        self._despite_errors(self.offline)
        if not self.is_guest():
            return
        while (elapsed := time.monotonic() - began) < _GIVE_UP_SECONDS:
            if not self._despite_errors(self.online):
                time.sleep(_RETRY_PAUSE)
            elif elapsed >= _SETTLED_SECONDS:
                return
            else:
                time.sleep(pause)
                pause *= 2

    def is_guest(self) -> bool:
        """Tell whether the metadata address can be taken for Nova's."""
        saved = self._read(self._state.current)
        return self._sysfs.is_openstack() or bool(saved and saved.drive)

    def offline(self) -> state.Saved | None:
        """Use the best document that needs no network, and return it."""
        with self._state.locked():
            saved = self._read(self._state.current)
            if not saved or saved.document.origin == document.EARLIER_BOOT:
                saved = self._choose() or saved
            if saved:
                self._use(saved)
            return saved

    def online(self, seconds: float | None = None) -> bool:
        """Use the metadata service's document. Tell whether that worked."""
        nics = [
            x.name
            for x in self._sysfs.machine().devices
            if x.type == document.NIC and x.bus
        ]
        # Under the lock, so that an older answer cannot follow a newer one.
        with self._state.locked():
            is_early = self._sysfs.uptime() < _SETTLED_SECONDS
            try:
                found = service.fetch(service.addresses(nics), in_all=seconds)
                self._check_server(found)
            except errors.Error as exc:
                self._say_once(str(exc))
                return False
            self._take_answer(found, is_early)
        return True

    def _take_answer(self, found: document.Document, is_early: bool) -> None:
        current, kept = self._read(self._state.current), self._kept()
        is_settled = current and current.document.origin == document.SERVICE
        if is_early and kept and not is_settled:
            # Stock may have cached it before the reboot moved the disks.
            found = dataclasses.replace(found, origin=document.EARLY_ANSWER)
        fingerprint = current.drive if current else None
        self._use(state.Saved(found, fingerprint))
        older = dataclasses.replace(found, origin=document.EARLIER_BOOT)
        if kept and not fingerprint:
            fingerprint = kept.drive
        try:
            self._state.kept.write(state.Saved(older, fingerprint))
        except OSError as exc:
            self._say_once(f'No copy is kept for the next boot: {exc}.')

    def _despite_errors(self, step: Callable[[], object]) -> object:
        # A NIC may be renamed, or a disk go, just as it is being named.
        try:
            return step()
        except errors.Error as exc:
            self._say_once(str(exc))
            return None

    def _kept(self) -> state.Saved | None:
        kept = self._read(self._state.kept)
        if kept and self._sysfs.is_another_server(kept.document.uuid):
            return None  # It came in an image made from that server.
        return kept

    def _choose(self) -> state.Saved | None:
        kept = self._kept()
        try:
            found = drive.read()
            if found:
                self._check_server(found.document)
        except errors.Error as exc:
            self._say_once(str(exc))
            found = None
        if not found:
            # On other hardware, or in another cloud, the copy means nothing.
            # And a drive that is late, or unreadable, may well be newer.
            if kept and not kept.drive and self._sysfs.is_openstack():
                return state.Saved(document.without_trust(kept.document), None)
            return None
        # The copy is the newer, unless the drive has been written since.
        if not kept or kept.drive != found.fingerprint:
            return state.Saved(found.document, found.fingerprint)
        # A trusted drive would have been written, had the addresses changed.
        if any(x.trusted for x in found.document.entries):
            return kept
        return state.Saved(document.without_trust(kept.document), kept.drive)

    def _use(self, saved: state.Saved) -> None:
        self._state.current.write(saved)
        matches = matching.resolve(saved.document, self._sysfs.machine())
        for match in matches:
            if match.problem:
                self._say_once(
                    f'The {match.type} tag {names.link(match.tag)} leads '
                    f'nowhere: {match.problem}.'
                )
        udev.apply(matches)

    def _check_server(self, found: document.Document) -> None:
        if self._sysfs.is_another_server(found.uuid):
            raise errors.Error(
                f'The document of {found.origin} is for another server.'
            )

    def _read(self, file: state.File) -> state.Saved | None:
        try:
            return file.read()
        except errors.Error as exc:
            self._say_once(str(exc))
            return None

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)
