"""The arguments and output of ``outfitter-metadata``."""

import argparse
import dataclasses
import json
import os
import sys
from typing import Any

from neutron import privileged
from neutron.agent.common import ovs_lib
from oslo_config import cfg
from ovsdbapp import exceptions as ovsdb_exceptions
import prettytable

from neutron_ovs_ext import conf
from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext import upstream
from neutron_ovs_ext.cmd import cleanup
from neutron_ovs_ext.cmd import status

_HEADINGS = (
    'Port',
    'Instance',
    'Meta IPv4',
    'Meta IPv6',
    'Meta MAC',
    'Flows',
    'Proxy',
)


def _add_commands(commands: Any) -> None:
    parser: argparse.ArgumentParser = commands.add_parser(
        'status',
        help="list the instances' ports; exit 1 if anything is missing, "
        'wrong or stray',
    )
    parser.add_argument('--json', action='store_true', help='print JSON')
    commands.add_parser(
        'cleanup', help='remove everything, once the extension is off'
    )


def main() -> int:
    upstream.AGENT.check()
    config = cfg.CONF
    conf.register_with_agent_options()
    config.register_cli_opt(
        cfg.SubCommandOpt('command', title='Commands', handler=_add_commands)
    )
    try:
        config(
            project='neutron',
            prog='outfitter-metadata',
            description='Inspect or remove distributed metadata on this host. '
            "Name the Open vSwitch agent's configuration files before the "
            f'command, unless they are among {", ".join(names.AGENT_FILES)}.',
            default_config_files=list(
                filter(os.path.exists, names.AGENT_FILES)
            ),
        )
        _act_as_root()
        int_br = _integration_bridge(config)
        if config.command.name == 'status':
            return _status(int_br, config)
        cleanup.remove_everything(int_br, config)
        print('Distributed metadata has been removed from this host.')
        return 0
    except (
        cfg.Error,
        errors.MetadataError,
        OSError,
        ovsdb_exceptions.OvsdbAppException,
    ) as exc:
        print(f'outfitter-metadata: {exc}', file=sys.stderr)
        return 2


def _act_as_root() -> None:
    if os.geteuid():
        raise errors.MetadataError('This command needs root.')
    # Root needs no privsep daemon, whose log would mix with the output.
    for context in (privileged.default, privileged.ovs_vsctl_cmd):
        context.set_client_mode(False)


def _integration_bridge(config: Any) -> Any:
    try:
        bridge = ovs_lib.OVSBridge(config.OVS.integration_bridge)
    except Exception as exc:  # ovsdbapp raises the bare base class.
        raise errors.MetadataError(
            f'Cannot reach OVSDB at {config.OVS.ovsdb_connection}: {exc}'
        ) from exc
    if not bridge.bridge_exists(bridge.br_name):
        raise errors.MetadataError(f'There is no bridge {bridge.br_name}.')
    return bridge


def _status(int_br: Any, config: Any) -> int:
    options = settings.load(config)
    report = status.compare(status.read_host(int_br, options), options)
    if config.command.json:
        ports = [dataclasses.asdict(port) for port in report.ports]
        print(json.dumps(ports, indent=2))
    else:
        _print_ports(report.ports)
    for fault in report.host_faults:
        print(
            f'This host has {_describe(fault)}',
            file=sys.stderr if config.command.json else sys.stdout,
        )
    return 0 if report.is_healthy else 1


def _print_ports(ports: list[status.PortStatus]) -> None:
    if not ports:
        print('This host has no port of an instance.')
        return
    table = prettytable.PrettyTable(_HEADINGS, align='l')
    for port in ports:
        flow_kinds, proxy_kinds = set(), set()
        for fault in port.faults:
            if fault.where == status.PROXY:
                proxy_kinds.add(fault.kind)
            else:
                flow_kinds.add(fault.kind)
        table.add_row(
            [
                port.port,
                port.instance,
                port.meta_ipv4,
                port.meta_ipv6,
                port.meta_mac,
                _verdict(port.flows, flow_kinds),
                _verdict(port.proxy, proxy_kinds),
            ]
        )
    print(table)
    for port in ports:
        if port.problem:
            print(f'Port {port.port} is not served: {port.problem}.')
        for fault in port.faults:
            print(f'Port {port.port} has {_describe(fault)}')


def _verdict(is_in_place: bool, kinds_of_fault: set[str]) -> str:
    if is_in_place:
        return 'ok'
    return 'MISSING' if kinds_of_fault <= {'missing'} else 'WRONG'


def _describe(fault: status.Fault) -> str:
    if fault.where == status.PROXY:
        return f"a {fault.kind} entry in the proxy's map: {fault.what}"
    return f'a {fault.kind} flow on {fault.where}: {fault.what}'
