"""The console script, which imports Ironic only if it is one that we know."""

from ironic_plugin import upstream


def dbsync() -> None:
    upstream.CONDUCTOR.launch('ironic_plugin.db.cmd:main')
