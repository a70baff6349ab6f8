"""Keeping the flows of both bridges in step with the served ports."""

from collections.abc import Collection
from concurrent import futures
import secrets
from typing import Any

from neutron_ovs_ext import addresses
from neutron_ovs_ext import bridges
from neutron_ovs_ext import flows
from neutron_ovs_ext import kernel
from neutron_ovs_ext import names
from neutron_ovs_ext import openflow
from neutron_ovs_ext import records
from neutron_ovs_ext import settings


class Datapath:
    def __init__(
        self, int_br: Any, conf: Any, options: settings.Settings
    ) -> None:
        self._int_br = int_br
        self._conf = conf
        self._options = options
        # What br-int has for each slot, or after a failure may have.
        self._installed: dict[int, set[flows.Flow]] = {}
        # The slots that br-meta is known to have.
        self._translated: set[int] = set()

    def rebuild(self, served: Collection[records.Record]) -> None:
        """Make the bridges serve exactly these ports.

        The new flows go in before the old ones go out, so that a port which
        was served already loses no packet.
        """
        # A bridge object would wait for minutes for its old datapath id.
        self._meta_br = bridges.meta_bridge(self._int_br)
        bridges.ensure(self._int_br, self._meta_br, self._conf, self._options)
        kernel.configure_tap(self._options)
        self._net = self._options.topology(
            to_meta=bridges.ofport(self._int_br, names.TO_META),
            to_int=bridges.ofport(self._meta_br, names.TO_INT),
            tap=bridges.ofport(self._meta_br, names.TAP),
        )
        self._rebuild_meta(served)
        self._rebuild_integration(served)

    def _rebuild_meta(self, served: Collection[records.Record]) -> None:
        stale = {flow.cookie for flow in self._meta_br.dump_flows()}
        # A cookie on br-meta is this number plus the slot.
        self._cookie_base = secrets.randbits(47) << 16
        batch = openflow.Batch(self._meta_br)
        batch.add(flows.meta_defaults(self._net), self._cookie_base)
        for record in served:
            self._add_address(batch, record.address)
        for cookie in stale:
            batch.remove_cookie(cookie)
        batch.send()
        self._translated = {record.address.slot for record in served}

    def _rebuild_integration(self, served: Collection[records.Record]) -> None:
        stale = {
            flow.cookie
            for flow in self._int_br.dump_flows(0)
            if flow.match.get('in_port') == self._net.to_meta
        }
        # The agent spares only the cookies that it has handed out.
        self._cookie = self._int_br.request_cookie()
        self._installed = {
            x.address.slot: set(flows.integration_flows(self._net, x))
            for x in served
        }
        batch = openflow.Batch(self._int_br)
        batch.add(flows.integration_defaults(self._net), self._cookie)
        for rules in self._installed.values():
            batch.add(rules, self._cookie)
        for cookie in stale:
            batch.remove_cookie(cookie)
        batch.send()

    def install(self, record: records.Record) -> None:
        """Add a port's flows, or bring them up to date."""
        slot = record.address.slot
        if slot in self._translated:
            self._identify(record, flush=False)
            return
        batch = openflow.Batch(self._meta_br)
        self._add_address(batch, record.address)
        # Either bridge drops what the other is not ready for, so the two
        # waits for the switch can be one.
        with futures.ThreadPoolExecutor(1) as pool:
            translated = pool.submit(batch.send)
            self._identify(record, flush=True)
            translated.result()
        self._translated.add(slot)

    def _identify(self, record: records.Record, flush: bool) -> None:
        wanted = set(flows.integration_flows(self._net, record))
        present = self._installed.setdefault(record.address.slot, set())
        present |= wanted
        batch = openflow.Batch(self._int_br)
        if flush:
            batch.flush_zone(record.address.zone)
        batch.remove(present - wanted)
        batch.add(wanted, self._cookie)
        batch.send()
        self._installed[record.address.slot] = wanted

    def uninstall(self, address: addresses.Address) -> None:
        batch = openflow.Batch(self._int_br)
        batch.remove(self._installed.get(address.slot, ()))
        batch.send()
        self._installed.pop(address.slot, None)
        self._translated.discard(address.slot)
        batch = openflow.Batch(self._meta_br)
        batch.remove_cookie(self._cookie_base + address.slot)
        batch.flush_zone(address.zone)
        batch.send()
        kernel.end_connections(address)

    def _add_address(
        self, batch: openflow.Batch, address: addresses.Address
    ) -> None:
        cookie = self._cookie_base + address.slot
        batch.add(flows.meta_flows(self._net, address, cookie), cookie)
