"""The udev rules that name a guest's devices by their tags, with no tool.

Each device has one line, which recognizes it by its serial or MAC address and
sets a variable to its name. The lines after those turn that into the names
that the guest tool gives. A name has no character that means anything to udev.
"""

import collections
from collections.abc import Iterable, Sequence
import re
from typing import NamedTuple

from guest_udev import names
from nova_plugin.device_tags import devices

# virtio, IDE and SATA show the guest only this much of a serial.
_SERIAL = re.compile(r'[\w-]{20}', re.ASCII)
_MAC = re.compile(r'(?:[0-9a-f]{2}:){5}[0-9a-f]{2}')

_START = """\
# Names NICs and disks by their OpenStack tags, as they were at power-on.
ACTION=="remove", GOTO="end"
SUBSYSTEM!="block|net", GOTO="end"
# outfitter-udev is installed, and follows changes of tag.
TEST=="/run/outfitter-udev/document.json", GOTO="end"
SUBSYSTEM=="block", ENV{.DISK}="$env{ID_SERIAL}"
ENV{DM_UUID}=="mpath-*|part*-mpath-*", ENV{.DISK}="$env{DM_UUID}"
# A bond, a bridge or a VLAN has a NIC's address, but no driver.
SUBSYSTEM=="net", DRIVERS=="?*", ENV{.NIC}="$attr{address}"
"""
_END = """\
ENV{.LINK}!="?*", GOTO="end"
ENV{DEVTYPE}=="partition", ENV{.PART}="-part%n"
ENV{DM_PART}=="?*", ENV{.PART}="-part$env{DM_PART}"
ENV{.PART}!="?*", ENV{OUTFITTER_TAG}="$env{.LINK}"
ENV{.DISK}=="?*", ENV{DM_MULTIPATH_DEVICE_PATH}!="1", \
SYMLINK+="disk/by-tag/$env{.LINK}$env{.PART}"
ENV{.NIC}=="?*", ACTION=="add", \
RUN+="/sbin/ip link property add dev $name altname $env{.ALT}"
LABEL="end"
"""
_LINE = re.compile(
    r'^ENV\{\.(DISK|NIC)\}=="([^"]*)", ENV\{\.LINK\}="([^"]*)"', re.MULTILINE
)


class Rule(NamedTuple):
    type: str
    #: What udev compares the serial or the MAC address with.
    pattern: str
    #: The tag, escaped.
    name: str


def pattern(device: devices.Device) -> str | None:
    """Return what recognizes a device, if its serial or MAC address can."""
    identity = device.identity or ''
    if device.type == devices.DISK:
        # On most buses, udev puts the vendor and the model before the serial.
        serial = _SERIAL.match(identity)
        return serial and f'*{serial[0]}*'
    if not _MAC.fullmatch(identity):
        return None
    # An InfiniBand address ends in the two halves, with two bytes between.
    return f'{identity}|*:{identity[:8]}:??:??:{identity[9:]}'


def recognizable(attached: Sequence[devices.Device]) -> list[devices.Device]:
    """Return the devices that a rule can tell from all of the others."""
    counts = collections.Counter(map(pattern, attached))
    return [
        device
        for device in attached
        if (own := pattern(device)) and counts[own] == 1
    ]


def render(attached: Sequence[devices.Device], max_bytes: int) -> str:
    """Return the rules for as many of the tags as fit, in order.

    As with the guest tool, a tag that two devices have leads to neither.
    """
    counts = collections.Counter(
        (device.type, device.tag) for device in attached
    )
    lines, size = [], len(_START + _END)
    for device in recognizable(attached):
        if device.tag and counts[device.type, device.tag] == 1:
            line = _line(device, device.tag)
            size += len(line.encode())
            if size > max_bytes:
                break
            lines.append(line)
    return ''.join([_START, *lines, _END])


def parse(text: str) -> list[Rule]:
    """Return the rule for each device in what ``render`` returned."""
    return [Rule(kind.lower(), *rest) for kind, *rest in _LINE.findall(text)]


def holder(rules: Iterable[Rule], kind: str, tag: str) -> str | None:
    """Return the pattern of the NIC or disk to which the rules give a tag."""
    wanted = kind, names.link(tag)
    return next(
        (rule.pattern for rule in rules if (rule.type, rule.name) == wanted),
        None,
    )


def misled_by(
    new: devices.Device,
    attached: Sequence[devices.Device],
    rules: Sequence[Rule],
) -> str | None:
    """Return a tag that would lead to the wrong device after an attachment."""
    for tagged, others in [
        (new, attached),
        *((each, [new]) for each in attached),
    ]:
        held_by = tagged.tag and holder(rules, tagged.type, tagged.tag)
        if held_by and held_by in map(pattern, others):
            return tagged.tag
    return None


def _line(device: devices.Device, tag: str) -> str:
    line = (
        f'ENV{{.{device.type.upper()}}}=="{pattern(device)}", '
        f'ENV{{.LINK}}="{names.link(tag)}"'
    )
    if device.type == devices.NIC:
        line += f', ENV{{.ALT}}="{names.alternative(tag)}"'
    return f'{line}\n'
