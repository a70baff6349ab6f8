"""The SMBIOS OEM strings that tell a guest which device has each tag.

A guest reads them before it has a network. It uses a tag from an older
``devices`` list only if they confirm the tag. guest_udev.smbios is the reader.
A server that asks also gets two systemd credentials: udev rules, and the list.
"""

import base64
import collections
from collections.abc import Iterable, Sequence
import hashlib
import json

from lxml import etree

from nova_plugin.device_tags import devices
from nova_plugin.device_tags import rendering
from nova_plugin.device_tags import udev_rules

_TABLE = 'sysinfo[@type="smbios"]'
_PREFIX = 'outfitter:'
# These rules come after those that rename a NIC, so that they know its name.
_RULES = 'io.systemd.credential.binary:udev.rules.90-outfitter='
_LIST = 'io.systemd.credential.binary:outfitter.devices='
# QEMU does not start with a table of 64 KiB. The rest of the table grows with
# the guest's CPU sockets and memory.
_MAX_BYTES = 40 * 1024
# This many digests take 17 KiB, and the guest tool accepts no more devices.
_MAX_DIGESTS = 1024


def oem_strings(
    power_on_id: str, attached: Sequence[devices.Device]
) -> list[str]:
    """Return the strings for one power-on of a guest with these devices."""
    counts = collections.Counter(
        (device.type, device.identity) for device in attached
    )
    digests = [
        _digest(device, counts[device.type, device.identity] == 1)
        for device in attached
        if device.tag
    ]
    return [
        f'{_PREFIX}power-on={power_on_id}',
        f'{_PREFIX}tag-digests={" ".join(digests[:_MAX_DIGESTS])}',
    ]


def with_rules(
    strings: Sequence[str], attached: Sequence[devices.Device]
) -> list[str]:
    """Add the udev rules for as many tags as there is room for."""
    rules = udev_rules.render(attached, _room(strings, _RULES))
    return [*strings, _credential(_RULES, rules)]


def with_list(
    strings: Sequence[str], server_id: str, entries: list[rendering.Entry]
) -> list[str]:
    """Add the ``devices`` list, if there is room for all of it."""
    content = json.dumps(
        {'uuid': server_id, 'devices': entries}, separators=(',', ':')
    )
    if len(content) > _room(strings, _LIST):
        return list(strings)
    return [*strings, _credential(_LIST, content)]


def rules_in(xml: str) -> list[udev_rules.Rule] | None:
    """Return the rules in a domain's XML, or None if it was given none."""
    for entry in etree.fromstring(xml).iterfind('sysinfo/oemStrings/entry'):
        if (entry.text or '').startswith(_RULES):
            content = base64.b64decode(entry.text.removeprefix(_RULES))
            return udev_rules.parse(content.decode())
    return None


def has_table(xml: str) -> bool:
    return etree.fromstring(xml).find(_TABLE) is not None


def with_oem_strings(xml: str, strings: Iterable[str]) -> str | None:
    """Return a domain's XML with these strings in place of our earlier ones.

    Return None if the domain has no SMBIOS table. Nova gives one only to x86.
    """
    root = etree.fromstring(xml)
    table = root.find(_TABLE)
    if table is None:
        return None
    section = table.find('oemStrings')
    if section is None:
        section = etree.SubElement(table, 'oemStrings')
    for entry in section.findall('entry'):
        if (entry.text or '').startswith((_PREFIX, _RULES, _LIST)):
            section.remove(entry)
    for text in strings:
        etree.SubElement(section, 'entry').text = text
    return str(etree.tostring(root, encoding='unicode'))


def _room(strings: Iterable[str], prefix: str) -> int:
    """Return how many bytes one more credential can hold."""
    return (_MAX_BYTES - sum(map(len, strings)) - len(prefix)) // 4 * 3


def _credential(prefix: str, content: str) -> str:
    return prefix + base64.b64encode(content.encode()).decode()


def _digest(device: devices.Device, is_unique: bool) -> str:
    fields = [device.type, device.tag, device.identity]
    # An address can change at every power-on, so it is used only if needed.
    if not (device.identity and is_unique):
        description = rendering.describe(device)
        fields += [description[key] for key in rendering.LOCATION_KEYS]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
