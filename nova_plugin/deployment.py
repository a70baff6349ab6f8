"""Which of Nova's services this host has, and which of them use Outfitter."""

import dataclasses
import json
import os
import pathlib
import socket
from typing import Any

from oslo_config import cfg

from nova_plugin import conf
from nova_plugin import paste_file
from nova_plugin.one_time_use.store import presence
from outfitter.config_files import Settings
from outfitter.status.host import Host

COMMAND = 'outfitter-nova-compute'
DRIVER = 'outfitter.LibvirtDriver'
NOVA_COMMAND = 'nova-compute'

_CLEANER = 'outfitter-device-cleaner'
# Devstack's name for the compute service's file.
_DEVSTACK_COMPUTE_FILE = '/etc/nova/nova-cpu.conf'
_PASTE_FILE = 'api-paste.ini'
# Nova has these only in 2025.1.
_API_COMMANDS = ('nova-api', 'nova-api-metadata', 'nova-api-os-compute')
_DEVICE_SPEC = cfg.MultiStrOpt(
    'device_spec',
    default=[],
    deprecated_opts=[
        cfg.DeprecatedOpt('passthrough_whitelist', 'pci'),
        cfg.DeprecatedOpt('pci_passthrough_whitelist', 'DEFAULT'),
    ],
)


def option(settings: Settings, name: str) -> Any:
    """Return the value of an option in ``[outfitter]``."""
    (found,) = (opt for opt in conf.OPTIONS if opt.name == name)
    return settings.get(conf.GROUP.name, found)


@dataclasses.dataclass(frozen=True)
class Api:
    settings: Settings
    #: Whether the paste file has Outfitter's compute API application.
    has_compute: bool
    #: Whether the paste file has Outfitter's metadata application.
    has_metadata: bool
    #: Whether this host runs Nova's API. Packages install the paste file on
    #: compute hosts too, so the sign is a connection to the API database.
    is_on_host: bool

    @classmethod
    def of(cls, host: Host) -> 'Api':
        settings = host.settings('nova', 'nova-api')
        database = settings.get('api_database', cfg.StrOpt('connection'))
        file = _paste_file_name(host, settings)
        path = settings.find_file(file)
        if (
            path
            and host.arguments
            and not (database or settings.shares_folder_with(path))
        ):
            path = None  # The operator named another service's files.
        if not path and database and file != _PASTE_FILE:
            raise ValueError(f"Nova's paste file does not exist: {file}")
        compute, metadata = (
            path is not None
            and paste_file.uses_outfitter(pathlib.Path(path), app)
            for app in ('compute', 'metadata')
        )
        is_on_host = compute or metadata or bool(path and database)
        return cls(settings, compute, metadata, is_on_host)


def _paste_file_name(host: Host, settings: Settings) -> str:
    """Return the file that the API loads. Under WSGI, no option names it."""
    if any(host.running(*_API_COMMANDS)):
        paste_option = cfg.StrOpt('api_paste_config', default=_PASTE_FILE)
        return str(settings.get('wsgi', paste_option))
    files = os.environ.get('OS_NOVA_CONFIG_FILES') or _PASTE_FILE
    return os.path.join(
        os.environ.get('OS_NOVA_CONFIG_DIR', '').strip(), files.split(';')[0]
    )


@dataclasses.dataclass(frozen=True)
class Compute:
    settings: Settings
    #: The command that the service runs as, or None if it is not running.
    command: str | None

    @property
    def host_name(self) -> str:
        name = cfg.StrOpt('host', default=socket.gethostname())
        return str(self.settings.get(None, name))

    @property
    def has_our_driver(self) -> bool:
        return self._driver() == DRIVER

    @property
    def has_novas_driver(self) -> bool:
        """Whether the driver is Nova's libvirt one, by any of its names."""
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
            except (RecursionError, ValueError):
                value = None
            specs = value if isinstance(value, list) else [value]
            if not all(isinstance(spec, dict) for spec in specs):
                raise ValueError(
                    f'[pci] device_spec is not a JSON object: {text:.200}'
                )
            found += specs
        return found


def computes(host: Host) -> list[Compute]:
    """Return the running compute services, or else the configured one."""
    configured = host.settings('nova', NOVA_COMMAND, _DEVSTACK_COMPUTE_FILE)
    running = [
        Compute(
            Settings('nova', NOVA_COMMAND, process.arguments), process.command
        )
        for process in host.running(COMMAND, NOVA_COMMAND)
    ]
    if host.arguments:
        running = [
            compute
            for compute in running
            if compute.settings.files == configured.files
        ]
    return running or [Compute(configured, None)]


def has_cleaner(host: Host, compute: Compute) -> bool:
    # The lock also shows a cleaner that is in another container.
    is_running, _ = presence.find_cleaner(
        pathlib.Path(
            option(compute.settings, 'device_ledger_path'), compute.host_name
        )
    )
    return is_running or any(host.running(_CLEANER))
