"""Removing everything that the extension created on a host."""

import shutil
from typing import Any

from neutron.agent.common import ovs_lib

from neutron_ovs_ext import names
from neutron_ovs_ext import settings
from neutron_ovs_ext.agent import ownership
from neutron_ovs_ext.proxy import manager
from neutron_ovs_ext.switch import ofctl
from neutron_ovs_ext.switch import store


def remove_everything(int_br: Any, conf: Any) -> None:
    folder = settings.folder(conf)
    lock = ownership.acquire(folder)
    manager.stop(folder)
    if int_br.port_exists(names.TO_META):
        _remove_flows(int_br)
    ports = store.Store(int_br)
    for row in ports.rows():
        if row.stored:
            ports.erase(row.plug)
    meta_br = ovs_lib.OVSBridge(names.META_BRIDGE)
    if meta_br.port_exists(names.METADATA_PATH_TO_INT):
        # metadata_path has taken the bridge over, and needs it.
        meta_br.delete_port(names.TO_INT)
    else:
        meta_br.destroy()
    int_br.delete_port(names.TO_META)
    shutil.rmtree(folder)
    lock.release()


def _remove_flows(int_br: Any) -> None:
    # The extension's cookies, and no others, are on flows from the patch port.
    to_meta = int_br.get_port_ofport(names.TO_META)
    dumped = ofctl.dump(int_br)
    for cookie in {flow.cookie for flow in dumped if flow.comes_from(to_meta)}:
        ofctl.remove_cookie(int_br, cookie)
