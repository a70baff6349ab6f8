"""A TCP relay on loopback, which stands for the network to a server."""

import asyncio
import contextlib
import threading

import fixtures

from tests.fleet import servers


class Relay(fixtures.Fixture):
    def __init__(self, server_port):
        super().__init__()
        self.port = servers.free_port()
        self._server_port = server_port
        self._listener = None
        self._connections = set()
        self._lost = set()
        self._trigger = None
        self._is_open = asyncio.Event()

    def _setUp(self):
        self._loop = asyncio.new_event_loop()
        self.addCleanup(self._loop.close)
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(self._loop.call_soon_threadsafe, self._loop.stop)
        self.addCleanup(self.refuse)
        self.restore()

    def refuse(self):
        """Close the port and its connections, as a stopped server does."""
        self._run(self._close())

    def stall(self):
        """Pass nothing on until restore(), which delivers what was sent."""
        self._run(self._stall(lose=False))

    def stall_at(self, trigger):
        """Stall when these bytes are about to be passed on."""
        self._trigger = trigger

    def drop(self):
        """Stall, and never again pass anything on for today's connections.

        A firewall or a load balancer that has lost its state does this.
        """
        self._run(self._stall(lose=True))

    def restore(self):
        self._run(self._open())

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _open(self):
        self._listener = self._listener or await asyncio.start_server(
            self._relay, servers.ADDRESS, self.port
        )
        self._is_open.set()

    async def _stall(self, lose):
        self._is_open.clear()
        if lose:
            self._lost |= self._connections

    async def _close(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _relay(self, from_client, to_client):
        connection = asyncio.current_task()
        self._connections.add(connection)
        with (
            contextlib.closing(to_client),
            contextlib.suppress(OSError, asyncio.CancelledError),
        ):
            from_server, to_server = await asyncio.open_connection(
                servers.ADDRESS, self._server_port
            )
            with contextlib.closing(to_server):
                await asyncio.gather(
                    self._copy(connection, from_client, to_server),
                    self._copy(connection, from_server, to_client),
                )
        self._connections.discard(connection)

    async def _copy(self, connection, reader, writer):
        while True:
            data = await reader.read(65536)
            if self._trigger and self._trigger in data:
                self._trigger = None
                self._is_open.clear()
            await self._is_open.wait()
            if connection in self._lost:
                await asyncio.Future()
            if not data:
                writer.close()
                return
            writer.write(data)
