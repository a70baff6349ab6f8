"""The vendor interface ``outfitter``, which no node uses.

Ironic has no entry point for planning a deploy, but its conductor constructs
every enabled interface as it starts.
"""

from ironic.drivers.modules import noop


class HookInstaller(noop.NoVendor):
    def __init__(self) -> None:
        super().__init__()
        # Ironic also imports the interfaces that are not enabled, and the
        # hook's module refuses a release that it does not know.
        from ironic_plugin.conductor import hook

        hook.install()
