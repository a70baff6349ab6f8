"""Which of Nova's services this host has, and which of them have Outfitter."""

import configparser
import dataclasses
import json
import pathlib
from typing import Any

from oslo_config import cfg

from nova_plugin import conf
from outfitter.status import host as hosts

COMMAND = 'outfitter-nova-compute'
DRIVER = 'outfitter.LibvirtDriver'
STOCK_COMMAND = 'nova-compute'

_CLEANER = 'outfitter-device-cleaner'
# Devstack's name for the compute service's file.
_USUAL_FILE = '/etc/nova/nova-cpu.conf'
_DEVICE_SPEC = cfg.MultiStrOpt(
    'device_spec',
    default=[],
    deprecated_opts=[
        cfg.DeprecatedOpt('passthrough_whitelist', 'pci'),
        cfg.DeprecatedOpt('pci_passthrough_whitelist', 'DEFAULT'),
    ],
)


def option(settings: hosts.Settings, name: str) -> Any:
    """Return the value of an option in ``[outfitter]``."""
    (found,) = (x for x in conf.OPTIONS if x.name == name)
    return settings.get(conf.GROUP.name, found)


@dataclasses.dataclass(frozen=True)
class Api:
    settings: hosts.Settings
    has_compute: bool
    has_metadata: bool
    #: Packages put the paste file on compute hosts too, but not a database.
    is_here: bool

    @classmethod
    def of(cls, host: hosts.Host) -> 'Api':
        settings = host.settings('nova', 'nova-api')
        name = cfg.StrOpt('api_paste_config', default='api-paste.ini')
        paste = configparser.RawConfigParser()
        database = settings.get('api_database', cfg.StrOpt('connection'))
        file = settings.get('wsgi', name)
        path = settings.find_file(file)
        if (
            path
            and host.arguments
            and not (database or settings.is_beside(path))
        ):
            path = None  # The files that were named are another service's.
        if path:
            paste.read_string(pathlib.Path(path).read_text(), path)
        elif database and file != name.default:
            raise ValueError(f'[wsgi] api_paste_config names no file: {file}')
        compute = _uses(paste, 'osapi_compute_app_v21', 'compute')
        metadata = _uses(paste, 'metaapp', 'metadata')
        is_here = compute or metadata or bool(path and database)
        return cls(settings, compute, metadata, is_here)


def _uses(
    paste: configparser.RawConfigParser, section: str, ours: str
) -> bool:
    use = paste.get(f'app:{section}', 'use', fallback='')
    if use.lower().startswith('egg:outfitter') and not use.endswith(
        f'#{ours}'
    ):
        raise ValueError(
            f'[app:{section}] has {use}. It takes egg:outfitter#{ours}.'
        )
    return use.lower() == f'egg:outfitter#{ours}'


@dataclasses.dataclass(frozen=True)
class Compute:
    settings: hosts.Settings
    #: What it runs as, or None if it is not running.
    command: str | None

    @property
    def has_our_driver(self) -> bool:
        return self._driver() == DRIVER

    @property
    def has_stock_driver(self) -> bool:
        """Whether it has Nova's libvirt driver, by any of its names."""
        return self._driver().startswith('libvirt.')

    def _driver(self) -> str:
        option = cfg.StrOpt('compute_driver', default='')
        found: str = self.settings.get(None, option)
        if found.lower().startswith('outfitter') and found != DRIVER:
            raise ValueError(f'compute_driver is {found}, not {DRIVER}.')
        return found

    def device_specs(self) -> list[dict[str, Any]]:
        found = []
        for text in self.settings.get('pci', _DEVICE_SPEC):
            try:
                value = json.loads(text)
            except ValueError:
                value = None
            specs = value if isinstance(value, list) else [value]
            if not all(isinstance(x, dict) for x in specs):
                raise ValueError(
                    f'[pci] device_spec is not a JSON object: {text}'
                )
            found += specs
        return found


def computes(host: hosts.Host) -> list[Compute]:
    """Return the services that run, or else the one that is configured."""
    configured = host.settings('nova', STOCK_COMMAND, _USUAL_FILE)
    running = [
        Compute(hosts.Settings('nova', STOCK_COMMAND, x.arguments), x.command)
        for x in host.running(COMMAND, STOCK_COMMAND)
    ]
    if host.arguments:
        running = [x for x in running if x.settings.files == configured.files]
    return running or [Compute(configured, None)]


def has_cleaner(host: hosts.Host) -> bool:
    return any(host.running(_CLEANER))
