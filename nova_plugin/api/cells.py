"""A cell's database and message queue, either of which may be unreachable.

Neither oslo.db nor oslo.messaging bounds the time that it takes to connect, so
each call is made in a thread. Every cell has its own threads and connections.
They are not Nova's, so a fault uses up nothing that another cell or one of
Nova's own requests needs.
"""

from collections.abc import Callable, Collection
import dataclasses
import functools
from typing import Any

from nova import context as nova_context
from nova import exception
from nova import objects
from nova import rpc
from nova import servicegroup
from nova.db.main import api as database
from nova.db.main import models
import sqlalchemy

from nova_plugin import rpcapi
from nova_plugin.api import threads

#: The seconds in which a cell's database and message queue have to answer.
TIMEOUT = 5

_BINARY = 'nova-compute'
_DATABASE = 'database'
_QUEUE = 'message queue'
_CHECK_THREADS = 4
_CALL_THREADS = 512


class Unreachable(Exception):
    """The cell's database or message queue did not answer."""


@dataclasses.dataclass(frozen=True)
class Role:
    """What Nova's database says of a compute host."""

    is_disabled: bool = False
    #: False for a service that has only Ironic's nodes, or none.
    is_hypervisor: bool = True


class Cell:
    def __init__(self, mapping: Any, client: rpcapi.Client) -> None:
        """Prepare the connections. None is opened yet."""
        self.name = mapping.identity
        #: The threads for RPC calls to the cell's hosts.
        self.threads = threads.Threads(_CALL_THREADS)
        self._check_threads = {
            service: threads.Threads(_CHECK_THREADS)
            for service in (_DATABASE, _QUEUE)
        }
        self._uuid = mapping.uuid
        self._client = client
        self._servicegroup = servicegroup.API()
        self._database = database.create_context_manager(
            _with_timeouts(mapping.database_connection)
        )
        # As in Nova, a cell without a transport uses the API's own.
        self._transport = None
        if not mapping.transport_url.startswith('none'):
            self._transport = rpc.create_transport(mapping.transport_url)

    def target(self, context: Any) -> Any:
        """Return a copy of a context that uses this cell's connections."""
        targeted = nova_context.RequestContext.from_dict(context.to_dict())
        targeted.db_connection = self._database
        targeted.mq_connection = self._transport
        targeted.cell_uuid = self._uuid
        return targeted

    def hosts_up(self, context: Any, hosts: Collection[str]) -> list[str]:
        """Return those of the hosts whose compute service is up.

        The oldest heartbeat comes first. Its host is the most likely to be
        silent, and can be waited for while the others are asked.

        :raises Unreachable:
        """
        find = functools.partial(self._find_hosts_up, hosts=hosts)
        up: list[str] = self._check(_DATABASE, find, context)
        return up

    def roles(self, context: Any) -> dict[str, Role]:
        """Return the role of each of the cell's compute hosts.

        :raises Unreachable:
        """
        found: dict[str, Role] = self._check(_DATABASE, _read_roles, context)
        return found

    def check_queue(self, context: Any) -> None:
        """Raise Unreachable unless the message queue takes a message."""
        self._check(_QUEUE, self._client.check_queue, context)

    def _check(
        self, service: str, check: Callable[[Any], Any], context: Any
    ) -> Any:
        run = functools.partial(check, self.target(context))
        try:
            call = self._check_threads[service].start(run, TIMEOUT)
            return call.result(TIMEOUT)
        except Exception as exc:
            raise Unreachable(
                f'The {service} of cell {self.name} cannot be used: {exc!r}'
            ) from exc

    def _find_hosts_up(
        self, context: Any, hosts: Collection[str]
    ) -> list[str]:
        return [
            service.host
            for service in sorted(_services(context, hosts), key=_heartbeat)
            if service.host in hosts
            and self._servicegroup.service_is_up(service)
        ]


@database.pick_context_manager_reader
def _read_roles(context: Any) -> dict[str, Role]:
    service, node = models.Service, models.ComputeNode
    hypervisors = set(
        context.session.scalars(
            sqlalchemy.select(node.host).where(
                node.deleted == 0, node.hypervisor_type != 'ironic'
            )
        )
    )
    services = context.session.execute(
        sqlalchemy.select(service.host, service.disabled).where(
            service.deleted == 0, service.binary == _BINARY
        )
    )
    return {
        host: Role(bool(disabled), host in hypervisors)
        for host, disabled in services
    }


def _heartbeat(service: Any) -> float:
    return service.last_seen_up.timestamp() if service.last_seen_up else 0


def _services(context: Any, hosts: Collection[str]) -> Any:
    if len(hosts) > 1:
        return objects.ServiceList.get_by_binary(
            context, _BINARY, include_disabled=True
        )
    try:
        return [objects.Service.get_by_compute_host(context, *hosts)]
    except exception.ComputeHostNotFound:
        return []


def _with_timeouts(connection: str) -> str:
    """Have MySQL's driver give up on a connection that has gone silent.

    It would otherwise keep its thread even after the database is back.
    """
    if not connection.startswith(('mysql', 'mariadb')):
        return connection
    url = sqlalchemy.make_url(connection)
    timeouts = {
        name: str(TIMEOUT)
        for name in ('connect_timeout', 'read_timeout', 'write_timeout')
        if name not in url.query
    }
    return url.update_query_dict(timeouts).render_as_string(
        hide_password=False
    )
