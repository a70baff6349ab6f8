"""The console scripts, which check Ironic's release before importing it."""

from ironic_plugin import upstream


def api() -> None:
    upstream.API.launch('ironic_plugin.mounting:run_api', 'ironic-api')


def dbsync() -> None:
    upstream.CONDUCTOR.launch('ironic_plugin.db.cmd:main', 'ironic-dbsync')
