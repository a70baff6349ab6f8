"""The SMBIOS OEM strings that tell a guest which device has each tag.

A guest reads them before it has a network. It uses a tag from an older
``devices`` list only if they confirm the tag. guest_udev.smbios is the reader.
"""

import collections
from collections.abc import Iterable, Sequence
import hashlib
import json

from lxml import etree

from nova_plugin.device_tags import devices
from nova_plugin.device_tags import rendering

_PREFIX = 'outfitter:'
# QEMU does not start with a table of 64 KiB. This many digests take 17 KiB,
# and the guest tool accepts no more devices.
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


def with_oem_strings(xml: str, strings: Iterable[str]) -> str | None:
    """Return a domain's XML with these strings in place of our earlier ones.

    Return None if the domain has no SMBIOS table. Nova gives one only to x86.
    """
    root = etree.fromstring(xml)
    table = root.find('sysinfo[@type="smbios"]')
    if table is None:
        return None
    section = table.find('oemStrings')
    if section is None:
        section = etree.SubElement(table, 'oemStrings')
    for entry in section.findall('entry'):
        if (entry.text or '').startswith(_PREFIX):
            section.remove(entry)
    for text in strings:
        etree.SubElement(section, 'entry').text = text
    return str(etree.tostring(root, encoding='unicode'))


def _digest(device: devices.Device, is_unique: bool) -> str:
    fields = [device.type, device.tag, device.identity]
    # An address can change at every power-on, so it is used only if needed.
    if not (device.identity and is_unique):
        description = rendering.describe(device)
        fields += [description[key] for key in rendering.LOCATION_KEYS]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
