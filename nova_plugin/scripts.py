"""The console scripts, which check Nova's version before they import it."""

from nova_plugin import upstream


def compute() -> None:
    upstream.COMPUTE.launch('nova_plugin.compute.cmd:main', 'nova-compute')


def dbsync() -> None:
    upstream.DBSYNC.launch(
        'nova_plugin.one_time_use.audit.cmd:main', 'nova-api'
    )


def device_cleaner() -> None:
    upstream.CLEANER.launch(
        'nova_plugin.one_time_use.cleaning.cmd:main', 'nova-compute'
    )


def metadefs() -> None:
    upstream.IMAGE_PROPERTIES.launch(
        'nova_plugin.extra_specs.metadefs:main', 'nova-api'
    )
