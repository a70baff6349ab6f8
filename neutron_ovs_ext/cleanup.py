"""Removing all that the extension made on a host."""

import re
import shutil
from typing import Any

from neutron.agent.common import ovs_lib

from neutron_ovs_ext import kernel
from neutron_ovs_ext import names
from neutron_ovs_ext import ownership
from neutron_ovs_ext import settings
from neutron_ovs_ext import store
from neutron_ovs_ext.proxy import process


def remove_everything(int_br: Any, conf: Any) -> None:
    folder = settings.folder(conf)
    ownership.acquire(folder)
    process.Process(folder).stop()
    if int_br.port_exists(names.TO_META):
        _remove_flows(int_br)
    ports = store.Store(int_br)
    for row in ports.rows():
        if row.stored:
            ports.erase(row.plug)
    meta_br = ovs_lib.OVSBridge(names.META_BRIDGE)
    if meta_br.port_exists(names.STOCK_TO_INT):
        # metadata_path has taken the bridge over, and needs it.
        meta_br.delete_port(names.TO_INT)
    else:
        meta_br.destroy()
    int_br.delete_port(names.TO_META)
    shutil.rmtree(folder)


def _remove_flows(int_br: Any) -> None:
    # Each of our cookies is on some flow from the patch port, and no other is.
    from_meta = (
        rf'cookie=(\w+),.*in_port={int_br.get_port_ofport(names.TO_META)}\b'
    )
    dumped = '\n'.join(kernel.dump_flows(int_br))
    for cookie in set(re.findall(from_meta, dumped)):
        kernel.run_as_root(
            *('ovs-ofctl', '--protocols=OpenFlow13', 'del-flows'),
            *(int_br.br_name, f'cookie={cookie}/-1'),
        )
