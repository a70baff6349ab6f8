"""Cutting the list of one-time-use devices into pages.

The list is in order of host, PCI address and id. A marker is a place in that
order, so it stays valid when its host or its device is gone.
"""

from collections.abc import Iterable, Mapping, Sequence
import dataclasses
from typing import Any, Self

#: A marker is ``host/`` or ``host/address/id``.
MARKER_PATTERN = '^[^/]+/([^/]+/[^/]+)?$'

Device = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Marker:
    """The place at which a page has ended."""

    host: str
    #: The address and id of the last device. None if the host has no more.
    device: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        host, *device = text.removesuffix('/').split('/')
        return cls(host, tuple(device) or None)

    def __str__(self) -> str:
        return f'{self.host}/{"/".join(self.device or ())}'

    def precedes_host(self, host: str) -> bool:
        return host > self.host or (host == self.host and bool(self.device))

    def precedes_device(self, host: str, device: Device) -> bool:
        return host != self.host or _place(device) > (self.device or ())


#: The place before the first host.
START = Marker('')


@dataclasses.dataclass
class Page:
    devices: list[Device] = dataclasses.field(default_factory=list)
    #: The status of each host that did not list its devices.
    silent: dict[str, str] = dataclasses.field(default_factory=dict)
    #: Where the next page starts, if there is one.
    next: Marker | None = None


def hosts_after(marker: Marker, hosts: Iterable[str]) -> list[str]:
    return sorted(filter(marker.precedes_host, hosts))


def fill(
    marker: Marker,
    hosts: Sequence[str],
    answers: Mapping[str, Sequence[Device] | str],
    limit: int | None,
) -> Page:
    """Return the page that follows a marker.

    :param hosts: All the hosts after the marker.
    :param answers: The devices, or a status, of the first of these hosts. The
        page ends where the answers do.
    :param limit: The most devices that the page may have.
    """
    page, end = Page(), marker
    for host in hosts:
        answer = answers.get(host)
        if answer is None:
            return dataclasses.replace(page, next=end)
        if isinstance(answer, str):
            page.silent[host] = answer
        else:
            for device in sorted(answer, key=_place):
                if not marker.precedes_device(host, device):
                    continue
                if len(page.devices) == limit:
                    return dataclasses.replace(page, next=end)
                page.devices.append(device)
                end = Marker(host, _place(device))
        end = Marker(host)
    return page


def _place(device: Device) -> tuple[str, ...]:
    return device['address'], device['id']
