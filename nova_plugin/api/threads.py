"""Calls that may never return, each in a thread that can be left behind."""

from collections.abc import Callable
from concurrent import futures
import threading
import time
from typing import Any

from oslo_context import context as oslo_context


class Stuck(Exception):
    """A call has not returned in time. It may still be running."""


class NoThread(Exception):
    """A call was not started, and never will be: every thread is taken."""


class Call:
    """A function that is running in a thread."""

    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self.future: futures.Future[Any] = futures.Future()

    def result(self, max_age: float) -> Any:
        """Return what the function returns, or raise what it raises.

        :raises Stuck:
        """
        age = time.monotonic() - self._started_at
        if not futures.wait([self.future], max_age - age).done:
            raise Stuck(f'There was no answer in {max_age} seconds.')
        return self.future.result()


class Threads:
    """A limited number of threads.

    An executor will not do. It queues a call and makes it after the caller has
    given up, and its stuck threads keep the process from exiting.
    """

    def __init__(self, limit: int) -> None:
        self._free = threading.BoundedSemaphore(limit)

    def start(self, function: Callable[[], Any], timeout: float) -> Call:
        """Start a function, if a thread becomes free within the timeout.

        :raises NoThread:
        """
        if not self._free.acquire(timeout=timeout):
            raise NoThread('Too many earlier calls are still waiting.')
        call = Call()
        thread = threading.Thread(
            target=self._run,
            args=(function, call, oslo_context.get_current()),
            daemon=True,
        )
        try:
            thread.start()
        except RuntimeError as exc:
            # The system has a limit on threads too.
            self._free.release()
            raise NoThread(str(exc)) from exc
        return call

    def _run(
        self, function: Callable[[], Any], call: Call, context: Any
    ) -> None:
        if context:
            # This puts the request id in the thread's log lines.
            context.update_store()
        try:
            call.future.set_result(function())
        except Exception as exc:
            call.future.set_exception(exc)
        finally:
            self._free.release()
