"""Updating udev's database and the NICs' alternative names from the tags."""

from __future__ import annotations

import collections
from collections.abc import Iterable
import json
import pathlib
import re

from guest_udev import document
from guest_udev import matching
from guest_udev import names
from guest_udev import programs
from guest_udev import sysfs

TAG = 'OUTFITTER_TAG'
LINKS = 'OUTFITTER_LINKS'
_AZIMUTH_TAG = 'OPENSTACK_TAG'
_FOLDER = 'disk/by-tag'
_AZIMUTH_FOLDER = 'disk/openstack/by-tag'


def link(tag: str, partition: str | None = None, folder: str = _FOLDER) -> str:
    """Return the link of a disk or a partition, relative to ``/dev``."""
    suffix = f'-part{partition}' if partition else ''
    return f'{folder}/{names.link(tag)}{suffix}'


def properties(
    matches: Iterable[matching.Match], azimuth: bool = False
) -> dict[pathlib.Path, dict[str, str]]:
    """Return the properties of each tagged device, by its path in sysfs."""
    result: dict[pathlib.Path, dict[str, str]] = collections.defaultdict(dict)

    def add(path: pathlib.Path, key: str, word: str) -> None:
        result[path][key] = f'{result[path].get(key, "")} {word}'.lstrip()

    folders = [_FOLDER, _AZIMUTH_FOLDER] if azimuth else [_FOLDER]
    for match in matches:
        if match.device is None:
            continue
        add(match.device.path, TAG, names.link(match.tag))
        if match.type != document.DISK:
            continue
        if azimuth:
            add(match.device.path, _AZIMUTH_TAG, names.link(match.tag))
        parts = {match.device.path: None, **sysfs.partitions(match.device)}
        for path, number in parts.items():
            for folder in folders:
                add(path, LINKS, link(match.tag, number, folder))
    return dict(result)


def apply(matches: list[matching.Match], azimuth: bool) -> None:
    wanted, present = properties(matches, azimuth), _database()
    for values in wanted.values():
        # Azimuth's own rule may set this too, so it is not compared.
        values.pop(_AZIMUTH_TAG, None)
    stale = sorted(
        path
        for path in wanted.keys() | present.keys()
        if wanted.get(path) != present.get(path) and path.exists()
    )
    if stale:
        # For each device, the udev rule then runs "outfitter-udev properties".
        programs.run(
            'udevadm', 'trigger', '--action=change', '--settle', *stale
        )
    _name_nics(matches)


def _database() -> dict[pathlib.Path, dict[str, str]]:
    result = {}
    for record in programs.run('udevadm', 'info', '--export-db').split('\n\n'):
        values = dict(re.findall(r'^E: (\w+)=(.*)$', record, re.MULTILINE))
        if ours := {key: values[key] for key in (TAG, LINKS) if key in values}:
            result[pathlib.Path('/sys' + values['DEVPATH'])] = ours
    return result


def _name_nics(matches: Iterable[matching.Match]) -> None:
    wanted = {
        (match.device.name, names.alternative(match.tag))
        for match in matches
        if match.device and match.type == document.NIC
    }
    present = {
        (nic['ifname'], name)
        for nic in json.loads(programs.run('ip', '-json', 'link', 'show'))
        for name in nic.get('altnames', ())
        if name.startswith(names.NIC_PREFIX)
    }
    # Delete first, because a name may be moving from one NIC to another.
    for verb, changes in (
        ('del', present - wanted),
        ('add', wanted - present),
    ):
        for nic, name in sorted(changes):
            programs.run(
                'ip', 'link', 'property', verb, 'dev', nic, 'altname', name
            )
