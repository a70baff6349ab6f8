"""The console script, which checks Ironic's release before importing it."""

from ironic_plugin import upstream


def dbsync() -> None:
    upstream.CONDUCTOR.launch('ironic_plugin.db.cmd:main', 'ironic-dbsync')
