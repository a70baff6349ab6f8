"""Runs the timed agent, and reports made-up ports to its extension on request.

Each line on the socket next to the timings' file is ``plug FIRST STOP`` or
``unplug FIRST STOP``, for the devices that device() names. They have no
``iface-id``, so the agent itself leaves them alone.
"""

import ipaddress
import socketserver
import sys
import threading
import time
import types
from typing import Any
import uuid

from benchmarks import timed_agent

# About the pace at which the agent reports the ports of one burst.
_SECONDS_BETWEEN_PORTS = 0.01


def device(number: int) -> str:
    return f'bench{number}'


def socket_path(timings: object) -> str:
    return f'{timings}.sock'


def _port(number: int, host: str) -> Any:
    """Return the fields of Neutron's port object that the extension reads."""
    ip = ipaddress.IPv4Address('10.9.0.0') + number
    return types.SimpleNamespace(
        id=str(uuid.UUID(int=number)),
        network_id=str(uuid.UUID(int=0)),
        project_id=uuid.uuid4().hex,
        device_id=str(uuid.uuid4()),
        device_owner='compute:bench',
        admin_state_up=True,
        mac_address=f'fa:16:3e:00:{number >> 8:02x}:{number & 0xFF:02x}',
        bindings=[types.SimpleNamespace(host=host, profile={})],
        binding_levels=['openvswitch'],
        security=None,
        fixed_ips=[types.SimpleNamespace(ip_address=ip)],
        allowed_address_pairs=[],
    )


def _serve(manager: Any, path: str) -> None:
    from oslo_config import cfg

    extension = manager['distributed_metadata'].obj
    api = extension._agent_api
    cached = api.plugin_rpc.remote_resource_cache._type_cache('Port')

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            action, first, stop = self.rfile.readline().decode().split()
            ofports = {
                row['name']: row['ofport']
                for row in api.br_int.get_ports_attributes(
                    'Interface', columns=['name', 'ofport']
                )
            }
            for number in range(int(first), int(stop)):
                port, name = _port(number, cfg.CONF.host), device(number)
                plug = types.SimpleNamespace(
                    port_name=name, ofport=ofports[name]
                )
                data = {'port_id': port.id, 'vif_port': plug}
                if action == 'plug':
                    cached[port.id] = port
                    extension.handle_port(None, data)
                    time.sleep(_SECONDS_BETWEEN_PORTS)
                else:
                    extension.delete_port(None, data)

    server = socketserver.UnixStreamServer(path, Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


if __name__ == '__main__':
    _PATH = socket_path(sys.argv[1])
    timed_agent.main(lambda manager: _serve(manager, _PATH))
