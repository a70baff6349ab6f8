"""HAProxy as the agent sees it when ``outfitter-metadata-proxy`` runs it.

The service may be in another container, so the two share only the folder. It
starts HAProxy again without the agent, from the map's file. That file is
therefore changed together with the running map.
"""

from collections.abc import Mapping
import os

from neutron_ovs_ext import errors
from neutron_ovs_ext.model import difference
from neutron_ovs_ext.proxy import control
from neutron_ovs_ext.proxy import paths
from neutron_ovs_ext.proxy import runner
from neutron_ovs_ext.proxy import runtime


class ServiceClient(runner.Runner):
    def is_running(self) -> bool:
        try:
            return control.ask(self._folder, control.STATUS) == control.RUNNING
        except control.NoService:
            # HAProxy lives on if the service alone is killed.
            return self._runtime.answers()

    def start(self, text: str, entries: Mapping[str, str]) -> None:
        with paths.map_lock(self._folder):
            self._write_map(entries)
            runner.write(self._folder / paths.SERVICE_CONFIG, text)
        if control.ask(self._folder, control.START) != control.RUNNING:
            raise runner.CannotStart(
                'The log of outfitter-metadata-proxy says why.'
            )

    def suspend(self) -> None:
        """Keep the service from starting HAProxy until the next start()."""
        with paths.map_lock(self._folder):
            (self._folder / paths.SERVICE_CONFIG).unlink(missing_ok=True)

    def stop(self) -> None:
        self.suspend()
        try:
            is_stopped = (
                control.ask(self._folder, control.STOP) == control.STOPPED
            )
        except control.NoService:
            is_stopped = not self._runtime.answers()
        if not is_stopped:
            raise errors.MetadataError(
                'The agent cannot stop the HAProxy that is running. Restart '
                'outfitter-metadata-proxy, or end that HAProxy.'
            )

    def update(
        self,
        changes: difference.Difference[str, str],
        entries: Mapping[str, str],
    ) -> None:
        try:
            with paths.map_lock(self._folder):
                self._update_file(changes, entries)
                self._runtime.apply(changes)
        except runtime.Unreachable:
            if self.is_running():
                raise

    def _update_file(
        self,
        changes: difference.Difference[str, str],
        entries: Mapping[str, str],
    ) -> None:
        if changes.stray or changes.wrong:
            self._write_map(entries)
            return
        path = self._folder / paths.MAP
        try:
            with path.open('r+') as file:
                file.seek(0, os.SEEK_END)
                file.write(runner.map_rows(changes.missing))
        except OSError as exc:
            raise errors.MetadataError(f'Cannot write {path}: {exc}') from exc
