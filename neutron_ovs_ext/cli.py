"""The arguments and output of ``outfitter-metadata``."""

import argparse
import dataclasses
import json
import os
import sys
from typing import Any

from neutron import privileged
from neutron.agent.common import ovs_lib
from neutron.common import config as neutron_config
from neutron.conf.agent import common as agent_config
from neutron.conf.plugins.ml2.drivers import ovs_conf
from oslo_config import cfg
from ovsdbapp import exceptions as ovsdb_exceptions
import prettytable

from neutron_ovs_ext import cleanup
from neutron_ovs_ext import conf as our_conf
from neutron_ovs_ext import errors
from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext import status
from neutron_ovs_ext import upstream

_HEADINGS = {
    'port': 'Port',
    'instance': 'Instance',
    'meta_ipv4': 'Meta IPv4',
    'meta_ipv6': 'Meta IPv6',
    'meta_mac': 'Meta MAC',
    'flows': 'Flows',
    'proxy': 'Proxy',
}


def _add_commands(commands: Any) -> None:
    parser: argparse.ArgumentParser = commands.add_parser(
        'status',
        help="list the instances' ports; exit 1 if anything is not in place",
    )
    parser.add_argument('--json', action='store_true', help='print JSON')
    commands.add_parser(
        'cleanup', help='remove everything, once the extension is off'
    )


def main() -> int:
    upstream.AGENT.check()
    conf = cfg.CONF
    neutron_config.register_common_config_options()
    ovs_conf.register_ovs_agent_opts(conf)
    agent_config.register_root_helper(conf)
    our_conf.register(conf)
    conf.register_cli_opt(
        cfg.SubCommandOpt('command', title='Commands', handler=_add_commands)
    )
    try:
        conf(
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
        int_br = _integration_bridge(conf)
        if conf.command.name == 'status':
            return _status(int_br, conf)
        cleanup.remove_everything(int_br, conf)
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
    # A privsep daemon would add nothing but its log to our output.
    for context in (privileged.default, privileged.ovs_vsctl_cmd):
        context.set_client_mode(False)


def _integration_bridge(conf: Any) -> Any:
    try:
        bridge = ovs_lib.OVSBridge(conf.OVS.integration_bridge)
    except Exception as exc:  # ovsdbapp raises the bare base class.
        raise errors.MetadataError(
            f'Cannot reach OVSDB at {conf.OVS.ovsdb_connection}: {exc}'
        ) from exc
    if not bridge.bridge_exists(bridge.br_name):
        raise errors.MetadataError(f'There is no bridge {bridge.br_name}.')
    return bridge


def _status(int_br: Any, conf: Any) -> int:
    ports = list(status.collect(int_br, settings.load(conf)))
    if conf.command.json:
        print(json.dumps(list(map(dataclasses.asdict, ports)), indent=2))
    elif not ports:
        print('This host has no port of an instance.')
    else:
        table = prettytable.PrettyTable(list(_HEADINGS.values()), align='l')
        for port in ports:
            table.add_row([_cell(getattr(port, x)) for x in _HEADINGS])
        print(table)
        for port in ports:
            if port.problem:
                print(f'Port {port.port} is not served: {port.problem}.')
    return 0 if all(port.flows and port.proxy for port in ports) else 1


def _cell(value: str | bool) -> str:
    if isinstance(value, bool):
        return 'ok' if value else 'MISSING'
    return value
