"""Answers for every compute host: ``hosts.py NOVA_CONF PORT CHANGES_FILE``.

The hosts share one RPC server, because one machine cannot run a thousand. Each
call goes to the real endpoint, with the devices of the host that it was for.
The port is opened when the server is ready.
"""

import os
import socket
import sys
import threading
from unittest import mock

os.environ.setdefault('OS_NOVA_DISABLE_EVENTLET_PATCHING', 'true')

from nova import config
from nova import exception
from nova import objects
from nova import rpc
import oslo_messaging
from oslo_messaging._drivers import amqpdriver

objects.register_all()

from nova_plugin import rpcapi  # noqa: E402
from nova_plugin.compute import endpoint  # noqa: E402
from tests.fleet import devices  # noqa: E402
from tests.fleet import servers  # noqa: E402

_TOPIC = 'compute'


class _SimulatedDevices:
    """Stands for a host's ledger, and writes each change to a file."""

    def __init__(self, host, changes):
        self._host = host
        self._changes = changes

    def list(self):
        return devices.views_of(self._host)

    def show(self, name):
        return {**self.list()[0], 'history': []}

    def act_on_one(self, name, operation, deadline):
        return self.act_on_new(operation, deadline)[0]

    def act_on_new(self, operation, deadline):
        try:
            rpcapi.check_deadline(deadline)
        except exception.Invalid:
            self._write('too late')
            raise
        self._write(type(operation).__name__)
        return self.list()

    def _write(self, text):
        with open(self._changes, 'a') as changes:
            print(self._host, text, file=changes)


class _EveryHost:
    target = endpoint.Endpoint.target

    def __init__(self, changes):
        self._changes = changes

    def call(self, context, host, method, args):
        simulated = _SimulatedDevices(host, self._changes)
        served = endpoint.Endpoint(None, simulated, lambda: devices.SERVICES)
        return getattr(served, method)(context, **args)


class _Listener(amqpdriver.RpcAMQPListener):
    """Tells the endpoint which host a call is for, as only RabbitMQ knows."""

    def __call__(self, message):
        routing_key = message._raw_message.delivery_info['routing_key']
        host = routing_key.removeprefix(f'{_TOPIC}.')
        if devices.is_silent(host):
            message.acknowledge()
            return
        call = {'method': message['method'], 'args': message['args']}
        message.update(method='call', args={'host': host, **call})
        super().__call__(message)


def main():
    settings, port, changes = sys.argv[1:]
    config.parse_args(
        ['hosts'], default_config_files=[settings], configure_db=False
    )
    # In a binding key, RabbitMQ takes "#" for any name.
    target = oslo_messaging.Target(topic=_TOPIC, server='#')
    with mock.patch.object(amqpdriver, 'RpcAMQPListener', _Listener):
        rpc.get_server(target, [_EveryHost(changes)]).start()
    with socket.create_server((servers.ADDRESS, int(port))):
        threading.Event().wait()


if __name__ == '__main__':
    main()
