"""Cleaning profiles: which cleaners a device gets, and with what options."""

from collections.abc import Mapping, Sequence
import dataclasses
import fnmatch
import re
from typing import Any, NoReturn

from oslo_config import cfg
import stevedore

from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from outfitter import options

NAMESPACE = 'outfitter.device_cleaners'

_SECTION = 'outfitter_cleaning_{}'
# Unlike in [pci] device_spec, a * can stand for a part of a field, as in
# 0000:8*:00.0. So Nova's PciAddressGlobSpec cannot read these.
_ADDRESS = re.compile(r'[0-9a-f*]+:[0-9a-f*]{1,2}:[0-9a-f*]{1,2}\.[0-7*]')
_CLASS = re.compile(r'[A-Z0-9_]+')
_OPTIONS = [
    cfg.ListOpt(
        'resource_classes',
        default=[],
        help='The resource classes of the devices that this profile cleans.',
    ),
    cfg.ListOpt(
        'addresses',
        default=[],
        help=(
            'The PCI addresses of the devices that this profile cleans. A * '
            'stands for any digits.'
        ),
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
        help='The seconds that all the cleaners together have for one device.',
    ),
]


class BadProfile(Exception):
    """The configuration cannot work."""


class Ambiguous(Exception):
    """Several profiles match one device."""

    def __init__(self, names: Sequence[str]) -> None:
        self.reason = Reason.of(Code.SEVERAL_PROFILES, profiles=list(names))
        super().__init__(self.reason)


@dataclasses.dataclass(frozen=True)
class Profile:
    name: str
    resource_classes: Sequence[str]
    addresses: Sequence[str]
    cleaners: Mapping[str, base.Cleaner]
    timeout: int

    def matches(self, device: records.Device) -> bool:
        return device.resource_class in self.resource_classes or any(
            fnmatch.fnmatchcase(device.address, pattern)
            for pattern in self.addresses
        )


def load(conf: cfg.ConfigOpts) -> list[Profile]:
    found = []
    for name in dict.fromkeys(conf.outfitter.cleaning_profiles):
        try:
            found.append(_load(conf, name))
        except (ValueError, cfg.Error) as exc:
            cause = options.explain(exc)
            raise BadProfile(f'[{_SECTION.format(name)}]: {cause}') from exc
    return found


def choose(
    profiles: Sequence[Profile], device: records.Device
) -> Profile | None:
    """Return the one profile of a device, if it has any.

    :raises Ambiguous:
    """
    matching = [profile for profile in profiles if profile.matches(device)]
    if len(matching) > 1:
        raise Ambiguous([profile.name for profile in matching])
    return matching[0] if matching else None


def _load(conf: cfg.ConfigOpts, name: str) -> Profile:
    section = _SECTION.format(name)
    conf.register_opts(_OPTIONS, section)
    values = conf[section]
    addresses = [address.lower() for address in values.addresses]
    classes = [item.upper() for item in values.resource_classes]
    if not (values.cleaners and (addresses or classes)):
        raise ValueError('set cleaners, and resource_classes or addresses')
    if len(set(values.cleaners)) < len(values.cleaners):
        raise ValueError('cleaners names one of them twice')
    for items, pattern, example in (
        (addresses, _ADDRESS, 'an address such as 0000:81:00.0'),
        (classes, _CLASS, 'a resource class such as CUSTOM_NVME'),
    ):
        for item in items:
            if not pattern.fullmatch(item):
                raise ValueError(f'{item!r} is not {example}')
    cleaners = {}
    for cleaner, plugin in _load_cleaners(values.cleaners).items():
        conf.register_opts(plugin.OPTIONS, section)
        cleaners[cleaner] = plugin(conf[section])
    return Profile(name, classes, addresses, cleaners, values.timeout)


def _load_cleaners(names: Sequence[str]) -> dict[str, Any]:
    """Return the classes of these cleaners, in order, and import no other."""
    manager: Any = stevedore.NamedExtensionManager(
        NAMESPACE,
        names,
        on_load_failure_callback=_refuse_broken_cleaner,
        on_missing_entrypoints_callback=None,
    )
    for name in names:
        targets = [
            extension.entry_point_target
            for extension in manager
            if extension.name == name
        ]
        if not targets:
            installed = ', '.join(sorted(manager.entry_points_names()))
            raise ValueError(f'the cleaner {name!r} is not one of {installed}')
        if len(targets) > 1:
            raise ValueError(
                f'several installed cleaners are named {name!r}: '
                f'{", ".join(sorted(targets))}. Uninstall all but one'
            )
    return {name: manager[name].plugin for name in names}


def _refuse_broken_cleaner(
    manager: Any, entry_point: Any, error: BaseException
) -> NoReturn:
    raise ValueError(
        f'the cleaner {entry_point.name!r} cannot be loaded: {error!r}'
    ) from error


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    manager: Any = stevedore.ExtensionManager(
        NAMESPACE, on_load_failure_callback=_refuse_broken_cleaner
    )
    cleaner_options = [
        option
        for name in sorted(manager.names())
        for option in manager[name].plugin.OPTIONS
    ]
    return [(_SECTION.format('example'), [*_OPTIONS, *cleaner_options])]
