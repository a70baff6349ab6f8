"""The real agent layer, on a switch, a proxy and an OVSDB that are in memory.

The system tests run the same layer on Open vSwitch and HAProxy.
"""

import logging
import unittest

from oslo_context import context

from neutron_ovs_ext import errors
from neutron_ovs_ext.agent import applier
from neutron_ovs_ext.agent import desired
from neutron_ovs_ext.agent import ports
from neutron_ovs_ext.agent import reconciler
from neutron_ovs_ext.agent import service
from neutron_ovs_ext.agent import supervisor
from neutron_ovs_ext.model import records
from neutron_ovs_ext.proxy import config
from neutron_ovs_ext.proxy import runtime
from neutron_ovs_ext.switch import actions
from neutron_ovs_ext.switch import store
from tests.unit.neutron_ovs_ext import samples


class Host:
    """What outlives an agent. It looks for a leak after every write."""

    def __init__(self, address_range):
        self.range = address_range
        self.integration_flows, self.meta_flows, self.map = {}, {}, {}
        self.is_proxy_running = False
        self.can_reload = True
        self.other_listeners = []
        self.is_holding = False
        self.is_tap_unchanged = True
        #: The Meta IPs that have a connection, and those with a bad flow.
        self.connected, self.refused = set(), set()
        self.rows = {}
        self.writes = []
        #: What the next writes do: None, 'fails' or 'times out'.
        self.faults = []
        #: The instances that each MAC address has belonged to.
        self.owners = {}
        self.leaks = []

    def write(self, name, change, error=errors.MetadataError):
        """Make a change. One that times out is made, but not confirmed."""
        self.writes.append(name)
        fault = self.faults.pop(0) if self.faults else None
        if fault != 'fails':
            change()
        self.leaks += [
            (name, mac, instance)
            for mac, instance in self.answers().items()
            if instance not in self.owners[mac]
        ]
        if fault:
            raise error(f'{name} {fault}')

    def answers(self):
        """Return the instance that the proxy has for each guest's MAC."""
        instances = config.instances(self.map)
        by_meta_mac = {
            self.range.find(ip).mac: instance
            for ip, instance in instances.items()
            if self.range.find(ip)
        }
        to_meta = actions.Output(samples.TOPOLOGY.to_meta)
        return {
            dict(match.fields)['eth_src']: by_meta_mac[steps[0].value]
            for match, steps in self.integration_flows.items()
            if to_meta in steps and steps[0].value in by_meta_mac
        }


class Datapath:
    def __init__(self, host):
        self._host = host

    def set_up(self):
        self._host.is_tap_unchanged = True
        return samples.TOPOLOGY

    def replace_all(self, integration, meta):
        def change():
            self._host.integration_flows = joined(integration.values())
            self._host.meta_flows = {slot: dict(meta[slot]) for slot in meta}

        self._host.write('replace flows', change)

    def update(self, changes):
        def change():
            for address, integration, meta in changes:
                self._delete(integration.stray)
                self._host.integration_flows |= integration.to_write
                self._host.meta_flows.setdefault(address.slot, {}).update(
                    meta.to_write
                )

        if any(port.address.ipv4 in self._host.refused for port in changes):
            raise RuntimeError('The switch refuses a flow')
        counts = (f'{port.integration}; {port.meta}' for port in changes)
        self._host.write(f'flows: {" and ".join(counts)}', change)

    def remove(self, address, integration):
        def change():
            self._delete(integration)
            self._host.meta_flows.pop(address.slot, None)

        self._host.write('remove flows', change)

    def end_connections_except(self, kept):
        for ip in sorted(self._host.connected - {one.ipv4 for one in kept}):
            self._host.writes.append(f'end connections of {ip}')

    def hold_connections(self, hold):
        if hold != self._host.is_holding:
            self._host.writes.append('hold' if hold else 'let through')
        self._host.is_holding = hold

    def is_tap_unchanged(self):
        return self._host.is_tap_unchanged

    def _delete(self, matches):
        for match in matches:
            self._host.integration_flows.pop(match, None)


class Proxy:
    def __init__(self, host):
        self._host = host
        self._has_started = False

    def take_over(self):
        return dict(self._host.map)

    def is_running(self):
        return self._host.is_proxy_running

    def is_outdated(self):
        return not self._has_started

    def can_reload(self):
        return self.is_running() and self._host.can_reload

    def other_listeners(self):
        return self._host.other_listeners

    def drain(self):
        self._host.writes.append('drain')

    def relay_log(self):
        pass

    def start(self, entries):
        def change():
            self._host.map = dict(entries)
            self._host.is_proxy_running = self._host.can_reload = True

        self._has_started = False
        if self._host.other_listeners:
            raise errors.MetadataError('Address already in use')
        self._host.write('start proxy', change)
        self._has_started = True

    def stop(self):
        if self.is_running():
            self._host.writes.append('stop proxy')
        self._host.map = {}
        self._host.is_proxy_running = False

    def update(self, changes, entries):
        def change():
            # HAProxy refuses to change a key that it lacks, and goes on using
            # the old value of a key that is added twice.
            for key in [*changes.stray, *changes.wrong]:
                if not self._host.map.pop(key, None):
                    raise runtime.Unreachable('Key not found.')
            self._host.map = changes.to_write | self._host.map

        if self.is_running():
            self._host.write(f'map: {changes}', change, runtime.Unreachable)

    def remove_inherited(self, ips):
        for ip in ips:
            del self._host.map[ip]
            self._host.writes.append(f'remove entry {ip}')


class Store:
    def __init__(self, host):
        self._host = host

    def rows(self):
        return list(self._host.rows.values())

    def read(self, names):
        rows = self._host.rows
        return {name: rows[name].stored for name in names if name in rows}

    def write(self, changed):
        def change():
            for record in changed:
                self._stored(record.plug).update(records.encode(record))

        self._host.write('save records', change)

    def erase(self, plug):
        self._host.write('erase record', self._stored(plug).clear)

    def _stored(self, plug):
        return self.read([plug.name]).get(plug.name, {})


class Cache(dict):
    """The Neutron server's ports, and the agent's cache of them."""

    def __init__(self):
        self.cached = {}
        self._deleted_ids_by_type = {'Port': set()}
        #: Is called at each request to the server.
        self.on_request = lambda: None

    def push(self, port):
        self[port.id] = self.cached[port.id] = port

    def delete(self, port_id):
        del self[port_id], self.cached[port_id]
        self._deleted_ids_by_type['Port'].add(port_id)

    def _type_cache(self, rtype):
        return self.cached

    def get_resource_by_id(self, rtype, obj_id, agent_restarted):
        self.on_request()
        if obj_id in self:
            self.cached[obj_id] = self[obj_id]
        return self.get(obj_id)

    def get_resources(self, rtype, filters):
        self.on_request()
        return [
            port
            for port in self.values()
            if all(getattr(port, key) in filters[key] for key in filters)
        ]


class _Log(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        request = getattr(context.get_current(), 'request_id', None)
        self.lines.append(
            f'{record.levelname} [{request}] {self.format(record)}'
        )


def joined(tables):
    return {key: table[key] for table in tables for key in table}


class AgentTestCase(unittest.TestCase):
    def setUp(self):
        logger, self._log = logging.getLogger('neutron_ovs_ext'), _Log()
        self.addCleanup(logger.setLevel, logger.level)
        self.addCleanup(logger.removeHandler, self._log)
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self._log)
        self.new_host()

    @property
    def log(self):
        return '\n'.join(self._log.lines)

    def new_host(self, address_range=samples.RANGE):
        self.host, self.neutron = Host(address_range), Cache()
        self.start_agent()

    def start_agent(self):
        host = self.host
        self.supervisor = supervisor.Supervisor(Proxy(host), Datapath(host))
        self.applier = applier.Applier(
            Datapath(host), self.supervisor, samples.SECRET
        )
        self.service = service.Service(host.range, Store(host), self.applier)
        self.reconciler = reconciler.Reconciler(
            self.service, ports.Ports(self.neutron, samples.HOST)
        )
        self.neutron.cached.clear()
        host.writes.clear()
        self.reconciler.restore()

    def update(self, port):
        """Create or change a port in Neutron."""
        self.neutron.push(port)
        self.host.owners.setdefault(port.mac_address, set()).add(
            port.device_id
        )
        self.reconciler.port_changed(port.id)

    def plug(self, port, plug):
        self.report(port, plug)
        self.reconciler.reconcile_pending()

    def report(self, port, plug):
        """Plug a port, and call the agent's hook."""
        self.update(port)
        row = self.host.rows.get(plug.name)
        if not row or (row.port_id, row.plug) != (port.id, plug):
            self.host.rows = {
                name: row
                for name, row in self.host.rows.items()
                if name != plug.name
                and row.plug.ofport != plug.ofport
                and row.port_id != port.id
            }
            self.host.rows[plug.name] = store.Row(
                port.id, port.device_id, plug, {}, port.mac_address
            )
        self.reconciler.plugged(port.id, plug)

    def boot(self, number, **changes):
        self.plug(samples.port(number, **changes), samples.plug(number))
        self.reconciler.check()

    def unplug(self, port_id):
        self.host.rows = {
            name: row
            for name, row in self.host.rows.items()
            if row.port_id != port_id
        }
        self.reconciler.unplugged(port_id)
        self.reconciler.reconcile_pending()

    def settle(self):
        self.supervisor.check()
        # A port may wait for Neutron, for its DHCP ports and for an address.
        for _ in range(4):
            self.assertTrue(self.reconciler.reconcile_pending(), self.log)
            self.assertTrue(self.reconciler.fetch_wanted(), self.log)
        self.reconciler.check()

    def assert_serves(self, *port_ids):
        """Assert that the host has the desired state of just these ports."""
        served = self.service.served
        self.assertCountEqual(port_ids, served)
        state = desired.state(
            served.values(), samples.TOPOLOGY, samples.SECRET
        )
        self.assertEqual(
            joined(part.integration_flows for part in state.values()),
            self.host.integration_flows,
        )
        self.assertEqual(
            {slot: state[slot].meta_flows for slot in state},
            self.host.meta_flows,
        )
        self.assertEqual(
            joined(part.map_entries for part in state.values()), self.host.map
        )
        self.assertEqual([], self.host.leaks)
