"""Cleaning profiles: which cleaners a device gets, and with what options."""

from collections.abc import Mapping, Sequence
import dataclasses
import fnmatch
from importlib import metadata
import re
from typing import Any

from oslo_config import cfg
import stevedore

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base
from outfitter import options as our_options

NAMESPACE = 'outfitter.device_cleaners'

_SECTION = 'outfitter_cleaning_{}'
_ADDRESS = re.compile(r'[0-9a-f*]+:[0-9a-f*]{1,2}:[0-9a-f*]{1,2}\.[0-7*]')
_CLASS = re.compile(r'[A-Z0-9_]+')
_OPTIONS = [
    cfg.ListOpt(
        'resource_classes',
        default=[],
        help='The classes that this profile cleans, as Placement names them.',
    ),
    cfg.ListOpt(
        'addresses',
        default=[],
        help='The PCI addresses that it cleans. A * stands for any digits.',
    ),
    cfg.ListOpt(
        'cleaners',
        default=[],
        help='The cleaners to run in turn: nvme, command, pci-reset or yours.',
    ),
    cfg.IntOpt(
        'timeout',
        default=4 * 3600,
        min=1,
        help='The seconds that all of them together have for one device.',
    ),
]


class BadProfile(Exception):
    """The configuration cannot work."""


@dataclasses.dataclass(frozen=True)
class Profile:
    name: str
    resource_classes: Sequence[str]
    addresses: Sequence[str]
    cleaners: Mapping[str, base.Cleaner]
    timeout: int


def load(conf: cfg.ConfigOpts) -> list[Profile]:
    found = []
    for name in conf.outfitter.cleaning_profiles:
        try:
            found.append(_load(conf, name))
        except (ValueError, cfg.Error) as exc:
            cause = our_options.explain(exc)
            raise BadProfile(f'[{_SECTION.format(name)}]: {cause}') from exc
    return found


def choose(
    profiles: Sequence[Profile], device: records.Device
) -> Profile | None:
    by_address = (
        x
        for x in profiles
        if any(fnmatch.fnmatchcase(device.address, y) for y in x.addresses)
    )
    by_class = (
        x for x in profiles if device.resource_class in x.resource_classes
    )
    return next(by_address, None) or next(by_class, None)


def _load(conf: cfg.ConfigOpts, name: str) -> Profile:
    section = _SECTION.format(name)
    conf.register_opts(_OPTIONS, section)
    options = conf[section]
    addresses = [x.lower() for x in options.addresses]
    classes = [x.upper() for x in options.resource_classes]
    if not (options.cleaners and (addresses or classes)):
        raise ValueError('set cleaners, and resource_classes or addresses')
    if len(set(options.cleaners)) < len(options.cleaners):
        raise ValueError('cleaners names one of them twice')
    for values, pattern, example in (
        (addresses, _ADDRESS, 'an address such as 0000:81:00.0'),
        (classes, _CLASS, 'a resource class such as CUSTOM_NVME'),
    ):
        for value in values:
            if not pattern.fullmatch(value):
                raise ValueError(f'{value!r} is not {example}')
    cleaners = {}
    for cleaner in options.cleaners:
        plugin = _plugin(cleaner)
        conf.register_opts(plugin.OPTIONS, section)
        cleaners[cleaner] = plugin(conf[section])
    return Profile(name, classes, addresses, cleaners, options.timeout)


def _plugin(name: str) -> Any:
    installed = metadata.entry_points(group=NAMESPACE).names
    if name not in installed:
        raise ValueError(
            f'the cleaner {name!r} is not one of '
            f'{", ".join(sorted(installed))}'
        )
    try:
        plugin: Any = stevedore.DriverManager(NAMESPACE, name).driver
    except Exception as exc:
        raise ValueError(f'the cleaner {name!r} is broken: {exc!r}') from exc
    return plugin


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    names = sorted(metadata.entry_points(group=NAMESPACE).names)
    theirs = [x for name in names for x in _plugin(name).OPTIONS]
    return [(_SECTION.format('example'), [*_OPTIONS, *theirs])]
