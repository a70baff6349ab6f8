"""Asking compute hosts, in any cell and in bounded time.

What they are asked is up to the caller, which passes a function that makes the
RPC call. A refusal does not name the host, because a tenant may read it.
"""

import collections
from collections.abc import Collection, Iterator
from concurrent import futures
import contextlib
import enum
import functools
import queue
import threading
import time
from typing import Any, Protocol

from nova import exception
from nova import objects
import nova.conf
from oslo_log import log as logging
import oslo_messaging

from nova_plugin import rpcapi
from nova_plugin.api import cells
from nova_plugin.api import faults
from nova_plugin.api import threads
from outfitter import errors

CONF = nova.conf.CONF
LOG = logging.getLogger(__name__)

#: The seconds that a host has to answer a question, once it has been sent.
TIMEOUT = 5

# Asking a large cell takes seconds, which count against the timeout. The hosts
# that are asked last still get this long.
_LEAST_TIMEOUT = 3
# How many hosts are asked ahead of the last one that has answered.
_WINDOW = 16
# The seconds after which more hosts are asked though no answer has come.
_WINDOW_TIMEOUT = 0.2

_NO_ANSWER = (
    oslo_messaging.MessagingTimeout,
    rpcapi.QueueUnreachable,
    threads.Stuck,
)


class Question(Protocol):
    """An RPC call that changes nothing."""

    def __call__(self, context: Any, host: str, *, timeout: float) -> Any: ...


class Change(Protocol):
    """An RPC call that its host must not carry out after the deadline."""

    def __call__(
        self, context: Any, host: str, *, deadline: float | None
    ) -> Any: ...


class Silence(enum.StrEnum):
    """Why there is no answer from a host."""

    #: Its service is down, or it was asked and gave no answer in its time.
    UNREACHABLE = 'unreachable'
    #: It does not have the RPC method.
    UNSUPPORTED = 'unsupported'
    #: Its cell's database or message queue failed, or it sent an error.
    UNKNOWN = 'unknown'


def find(context: Any, host: str) -> Any:
    """Return a host's mapping, which has its name as Nova spells it.

    The database ignores letter case, and the message queue does not.
    """
    try:
        return objects.HostMapping.get_by_host(context, host)
    except exception.HostMappingNotFound:
        raise faults.Refusal(
            errors.Code.HOST_NOT_FOUND, f'There is no compute host {host}.'
        ) from None


class Hosts:
    def __init__(self, client: rpcapi.Client) -> None:
        self._client = client
        self._cells: dict[str, cells.Cell] = {}
        self._cells_lock = threading.Lock()

    def ask(self, context: Any, mapping: Any, question: Question) -> Any:
        """Return a host's answer, or raise the error that it answers with.

        :raises faults.Refusal: if there is no answer.
        """
        host, cell = mapping.host, self._cell(mapping)
        with _nothing_changed(host):
            if not cell.hosts_up(context, {host}):
                raise faults.Refusal(
                    errors.Code.HOST_DOWN,
                    'The compute host is down. Try again later.',
                )
            cell.check_queue(context)
            call = _start_question(context, cell, host, question, TIMEOUT)
            return _answer(call)

    def change(self, context: Any, mapping: Any, change: Change) -> Any:
        """Have a host make a change, within ``rpc_response_timeout`` or never.

        A message can wait for any length of time, in a thread, a socket or a
        queue. So the change is sent only to a host that has just answered, and
        with a deadline by that host's own clock.

        :raises faults.Refusal: if there is no answer.
        """
        host, cell = mapping.host, self._cell(mapping)
        timeout = CONF.rpc_response_timeout
        now = self.ask(context, mapping, self._client.read_clock)
        deadline = None if now is None else now + timeout
        send = functools.partial(
            change, cell.target(context), host, deadline=deadline
        )
        with _nothing_changed(host):
            call = cell.threads.start(send, cells.TIMEOUT)
        try:
            return call.result(cells.TIMEOUT + timeout)
        except _NO_ANSWER as exc:
            LOG.warning('Host %s did not confirm a change: %r', host, exc)
            raise faults.Refusal(
                errors.Code.HOST_TIMEOUT,
                'The compute host did not answer. It may have made the '
                'change, so check the device before trying again.',
            ) from None

    def ask_all(
        self, context: Any, mappings: Collection[Any], question: Question
    ) -> dict[str, Any]:
        """Return each host's answer or Silence. No cell waits for another."""
        by_cell = collections.defaultdict(set)
        for mapping in mappings:
            by_cell[self._cell(mapping)].add(mapping.host)
        with futures.ThreadPoolExecutor(len(by_cell) or 1) as executor:
            asking = [
                executor.submit(_ask_cell, context, cell, hosts, question)
                for cell, hosts in by_cell.items()
            ]
        return {
            host: answer
            for cell_answers in asking
            for host, answer in cell_answers.result().items()
        }

    def roles(
        self, context: Any, mappings: Collection[Any]
    ) -> dict[str, cells.Role]:
        """Return the roles of these hosts, if their cells answer."""
        found: dict[str, cells.Role] = {}
        for cell in set(map(self._cell, mappings)):
            try:
                found |= cell.roles(context)
            except cells.Unreachable as exc:
                LOG.warning('%s', exc)
        return found

    def _cell(self, mapping: Any) -> cells.Cell:
        cell_mapping = mapping.cell_mapping
        with self._cells_lock:
            if cell_mapping.uuid not in self._cells:
                cell = cells.Cell(cell_mapping, self._client)
                self._cells[cell_mapping.uuid] = cell
            return self._cells[cell_mapping.uuid]


@contextlib.contextmanager
def _nothing_changed(host: str) -> Iterator[None]:
    """Refuse a request that fails before any change has been sent."""
    try:
        yield
    except oslo_messaging.MessagingTimeout:
        raise faults.Refusal(
            errors.Code.HOST_TIMEOUT,
            'The compute host did not answer. Nothing was changed.',
        ) from None
    except (*_NO_ANSWER, cells.Unreachable, threads.NoThread) as exc:
        LOG.warning('Host %s could not be asked: %r', host, exc)
        raise faults.Refusal(
            errors.Code.CELL_UNREACHABLE,
            "The database or the message queue of the compute host's cell "
            'cannot be reached. Nothing was changed. Try again later.',
        ) from None


def _ask_cell(
    context: Any, cell: cells.Cell, hosts: set[str], question: Question
) -> dict[str, Any]:
    context.update_store()
    answers: dict[str, Any] = dict.fromkeys(hosts, Silence.UNKNOWN)
    calls = {}
    try:
        up = cell.hosts_up(context, hosts)
        answers |= dict.fromkeys(hosts.difference(up), Silence.UNREACHABLE)
        for host, call in _start_all(context, cell, up, question):
            calls[host] = call
    except (cells.Unreachable, threads.NoThread) as exc:
        LOG.warning('Hosts of cell %s were not asked: %s', cell.name, exc)
    return answers | {
        host: _answer_or_silence(host, call) for host, call in calls.items()
    }


def _start_all(
    context: Any, cell: cells.Cell, hosts: list[str], question: Question
) -> Iterator[tuple[str, threads.Call]]:
    """Ask hosts as fast as answers come back, and wait for no silent one.

    If all were asked at once, answers would queue up in the API while their
    hosts' time ran out.
    """
    answered: queue.Queue[int] = queue.Queue()

    def note_answer(count: int, future: futures.Future[Any]) -> None:
        if not isinstance(future.exception(), _NO_ANSWER):
            answered.put(count)

    allowed, deadline = 0, time.monotonic() + TIMEOUT
    for count, host in enumerate(hosts, 1):
        while count > allowed:
            try:
                last = answered.get(timeout=_WINDOW_TIMEOUT if allowed else 0)
                allowed = max(allowed, last + _WINDOW)
            except queue.Empty:
                # Each call would leave a thread stuck if the queue is down.
                cell.check_queue(context)
                allowed += _WINDOW
        timeout = max(deadline - time.monotonic(), _LEAST_TIMEOUT)
        call = _start_question(context, cell, host, question, timeout)
        call.future.add_done_callback(functools.partial(note_answer, count))
        yield host, call


def _start_question(
    context: Any,
    cell: cells.Cell,
    host: str,
    question: Question,
    timeout: float,
) -> threads.Call:
    send = functools.partial(
        question, cell.target(context), host, timeout=timeout
    )
    # Unless the cell has a fault, an earlier question ends in this time.
    return cell.threads.start(send, cells.TIMEOUT + TIMEOUT)


def _answer(call: threads.Call) -> Any:
    # The host's own time starts when the message queue has taken the question.
    return call.result(cells.TIMEOUT + TIMEOUT)


def _answer_or_silence(host: str, call: threads.Call) -> Any:
    try:
        return _answer(call)
    except rpcapi.HostUnsupported:
        return Silence.UNSUPPORTED
    except oslo_messaging.MessagingTimeout:
        LOG.warning('Host %s did not answer in time.', host)
        return Silence.UNREACHABLE
    except Exception as exc:
        # Whatever is wrong with one host, the others are still shown.
        LOG.warning('Host %s could not be asked, or failed: %r', host, exc)
        return Silence.UNKNOWN
