"""Choosing the newest document, and naming the devices from it."""

from __future__ import annotations

from collections.abc import Callable
import dataclasses
import pathlib
import time

from guest_udev import config_drive
from guest_udev import document
from guest_udev import errors
from guest_udev import matching
from guest_udev import metadata_service
from guest_udev import names
from guest_udev import settings
from guest_udev import smbios
from guest_udev import state
from guest_udev import sysfs
from guest_udev import udev

# Upstream Nova can serve a cached document for 19 s after a change.
_NOVA_CACHE_SECONDS = 25
_GIVE_UP_SECONDS = 300
_FIRST_PAUSE_SECONDS = 2
_RETRY_PAUSE_SECONDS = 3
_SHUTDOWN_SECONDS = 10


class Refresher:
    """Updates the names. If a step fails, the present names stay."""

    def __init__(
        self, root: pathlib.Path, report: Callable[[str], None]
    ) -> None:
        self._root = root
        self._sysfs = sysfs.Sysfs(root)
        self._state = state.State(root)
        self._power_on = smbios.power_on(root)
        self._report = report
        self._reported: set[str] = set()

    def once(self) -> bool:
        """Use the newest document.

        :returns: whether the metadata service, SMBIOS or a drive had one.
        """
        saved = self.use_local_document()
        if not self.is_openstack_guest():
            raise errors.Error(
                'This machine is not an OpenStack guest: it has neither '
                "Nova's product name nor a config drive. If it is one, "
                f'create /{settings.Setting.OPENSTACK_GUEST.path}.'
            )
        return self.use_metadata_service() or _is_from(
            saved, document.Origin.SMBIOS, document.Origin.CONFIG_DRIVE
        )

    def follow(self) -> None:
        """Ask the metadata service until Nova's cache must have expired."""
        began, pause = time.monotonic(), _FIRST_PAUSE_SECONDS
        self._reporting_errors(self.use_local_document)
        if not self.is_openstack_guest():
            return
        while (elapsed := time.monotonic() - began) < _GIVE_UP_SECONDS:
            if not self._reporting_errors(self.use_metadata_service):
                time.sleep(_RETRY_PAUSE_SECONDS)
            elif elapsed >= _NOVA_CACHE_SECONDS:
                return
            else:
                time.sleep(pause)
                pause *= 2

    def at_shutdown(self) -> bool:
        """Update the copy for the next boot, and change no name."""
        return self.is_openstack_guest() and self._fetch(
            _SHUTDOWN_SECONDS, self._save_for_next_boot
        )

    def is_openstack_guest(self) -> bool:
        """Return whether it is Nova that answers at the metadata address."""
        saved = self._read(self._state.current)
        return self._is_known_guest() or bool(saved and saved.drive)

    def use_local_document(self) -> state.Saved | None:
        """Use the best document that needs no network, and return it."""
        with self._state.locked():
            saved = self._read(self._state.current)
            if not saved or _is_from(saved, document.Origin.EARLIER_BOOT):
                chosen = self._choose_local_document()
                saved = self._mark_outdated(chosen) if chosen else saved
            if saved:
                self._use(saved)
            return saved

    def use_metadata_service(self, time_limit: float | None = None) -> bool:
        """Use the metadata service's document. Return whether it had one."""
        return self._fetch(time_limit, self._save_and_use)

    def _is_known_guest(self) -> bool:
        return (
            self._sysfs.is_openstack()
            or self._power_on is not None
            or settings.Setting.OPENSTACK_GUEST.is_on(self._root)
        )

    def _fetch(
        self, time_limit: float | None, accept: Callable[[state.Saved], None]
    ) -> bool:
        endpoints = metadata_service.endpoints(
            device.name
            for device in self._sysfs.machine().devices
            if device.type == document.NIC and device.bus
        )
        # Under the lock, so that an older answer cannot replace a newer one.
        with self._state.locked():
            is_early = self._sysfs.uptime() < _NOVA_CACHE_SECONDS
            try:
                answer = metadata_service.fetch(
                    endpoints, time_limit=time_limit
                )
                self._check_server(answer)
            except errors.Error as exc:
                self._report_once(str(exc))
                return False
            accept(self._with_age(answer, is_early))
        return True

    def _with_age(
        self, answer: document.Document, is_early: bool
    ) -> state.Saved:
        """Note which config drive and power-on an answer is newer than."""
        current, copy = self._read(self._state.current), self._earlier_copy()
        power_on = self._power_on.id if self._power_on else None
        if (
            is_early
            and copy
            and not _is_from(current, document.Origin.METADATA_SERVICE)
        ):
            # Upstream Nova may have cached it before the reboot moved disks.
            answer = dataclasses.replace(
                answer, origin=document.Origin.EARLY_ANSWER
            )
            if copy.power_on != power_on:
                power_on = None
        drive = current.drive if current else None
        return state.Saved(answer, drive, power_on)

    def _save_and_use(self, answer: state.Saved) -> None:
        # Save first, so that the copy is current even if udev fails.
        self._save_for_next_boot(answer)
        self._use(self._mark_outdated(answer))

    def _save_for_next_boot(self, answer: state.Saved) -> None:
        earlier = self._earlier_copy()
        copy = state.Saved(
            dataclasses.replace(
                answer.document, origin=document.Origin.EARLIER_BOOT
            ),
            answer.drive or (earlier.drive if earlier else None),
            answer.power_on,
        )
        try:
            self._state.next_boot.write(copy)
        except OSError as exc:
            self._report_once(f'No copy is saved for the next boot: {exc}.')

    def _mark_outdated(self, saved: state.Saved) -> state.Saved:
        """Check a document against SMBIOS, unless the document is newer."""
        if not self._power_on or saved.power_on == self._power_on.id:
            return saved
        return saved._replace(document=self._power_on.check(saved.document))

    def _reporting_errors(self, step: Callable[[], object]) -> object:
        # A NIC may be renamed, or a disk detached, while it is being named.
        try:
            return step()
        except errors.Error as exc:
            self._report_once(str(exc))
            return None

    def _earlier_copy(self) -> state.Saved | None:
        """Return the copy that this server last saved for its next boot."""
        copy = self._read(self._state.next_boot)
        if copy and self._sysfs.is_another_server(copy.document.uuid):
            return None  # This server's image is a snapshot of that server.
        return copy

    def _from_smbios(self) -> state.Saved | None:
        if not self._power_on:
            return None
        try:
            listed = self._power_on.read_list()
        except errors.Error as exc:
            self._report_once(str(exc))
            return None
        return state.Saved(listed, None, self._power_on.id) if listed else None

    def _choose_local_document(self) -> state.Saved | None:
        copy = self._earlier_copy()
        if listed := self._from_smbios():
            # After a reboot from inside the guest, the copy can be newer.
            is_newer = copy and copy.power_on == listed.power_on
            return copy if is_newer else listed
        try:
            drive = config_drive.read()
            if drive:
                self._check_server(drive.document)
        except errors.Error as exc:
            self._report_once(str(exc))
            drive = None
        if not drive:
            # Outside OpenStack the copy means nothing. If the server had a
            # drive, which is now late or unreadable, that drive may be newer.
            if copy and not copy.drive and self._is_known_guest():
                return _without_trust(copy)
            return None
        # The copy is newer, unless the host has written the drive since.
        if not copy or copy.drive != drive.fingerprint:
            return state.Saved(drive.document, drive.fingerprint)
        # The host rewrites a drive with trusted addresses when they change.
        if any(entry.trusted for entry in drive.document.entries):
            return copy
        return _without_trust(copy)

    def _use(self, saved: state.Saved) -> None:
        self._state.current.write(saved)
        matches = matching.resolve(saved.document, self._sysfs.machine())
        for match in matches:
            if match.problem:
                self._report_once(
                    f'The {match.type} tag {names.link(match.tag)} names no '
                    f'device: {match.problem}.'
                )
        udev.apply(matches, settings.Setting.AZIMUTH_NAMES.is_on(self._root))

    def _check_server(self, received: document.Document) -> None:
        if self._sysfs.is_another_server(received.uuid):
            raise errors.Error(
                f'The document from {received.origin.description} is for '
                f'another server.'
            )

    def _read(self, file: state.File) -> state.Saved | None:
        try:
            return file.read()
        except errors.Error as exc:
            self._report_once(str(exc))
            return None

    def _report_once(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            self._report(message)


def _is_from(saved: state.Saved | None, *origins: document.Origin) -> bool:
    return saved is not None and saved.document.origin in origins


def _without_trust(saved: state.Saved) -> state.Saved:
    return saved._replace(document=document.without_trust(saved.document))
