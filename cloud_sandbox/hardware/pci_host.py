"""Runs a compute service, or its cleaner, on a host with simulated devices.

The first argument names the service's console script; the rest are its own.
"""

from importlib import metadata
import sys


def main() -> None:
    del sys.argv[0]
    (script,) = metadata.entry_points(
        group='console_scripts', name=sys.argv[0]
    )
    if script.name.endswith('nova-compute'):
        # This chooses Nova's concurrency mode, so it is imported first.
        import nova.cmd.compute  # noqa: F401

    from cloud_sandbox.hardware import pci_devices
    from cloud_sandbox.hardware import pci_driver

    pci_devices.install()
    # Nova looks for drivers under nova.virt only.
    sys.modules['nova.virt.simulated'] = pci_driver
    script.load()()


if __name__ == '__main__':
    main()
