"""A simulated NVMe drive in a simulated machine, with nvme-cli to reach it."""

import dataclasses
import os
import pathlib
import shutil
import tempfile
import types
from unittest import mock

from nova_plugin.one_time_use.cleaners import base
from nova_plugin.one_time_use.cleaners import disks
from tests.unit.nova_plugin.one_time_use import nvme_cli
from tests.unit.nova_plugin.one_time_use import nvme_controller

_BLKZEROOUT = 0x127F


class Drive:
    """Gives a device of ``machine.plug`` a drive that nvme-cli can reach.

    The serial is the one that the machine's sysfs shows. A tenant has filled
    the drive, which by default has one namespace.

    :param values: Fields of :class:`nvme_controller.Controller`.
    """

    def __init__(self, test, machine, address, namespaces=None, **values):
        self._machine = machine
        self._folder = machine.folder(address) / 'nvme/nvme7'
        # With multipath, disks are named after the subsystem.
        self._subsystem = 3 + len(list(machine.root.glob('medium*')))
        medium = tempfile.mkdtemp(prefix='medium', dir=machine.root)
        self.controller = nvme_controller.Controller(
            pathlib.Path(medium), self._serial(), **values
        )
        if namespaces is None:
            size = self.controller.tnvmcap - self.controller.reserved
            namespaces = {1: nvme_controller.Namespace(size)}
        for nsid, namespace in namespaces.items():
            self.controller.add(nsid, dataclasses.replace(namespace))
        self._shown = {}
        self.change()
        self.rescan()
        machine.link(address, 'driver', 'bus/pci/drivers/nvme')
        self._install(test, address)

    def change(self, **values):
        """Change the firmware, slots, active_slot, next_slot, wear, ..."""
        for name, value in values.items():
            assert hasattr(self.controller, name), name
            setattr(self.controller, name, value)
        for name, text in (
            ('model', self.controller.model),
            ('firmware_rev', self.controller.firmware),
        ):
            (self._folder / name).write_text(f'{text}\n')

    def write(self):
        """Write one block, as a server or another machine would."""
        self.controller.write_commands += 1

    @property
    def dirty_bytes(self):
        """Return how much of the medium still holds the tenant's data."""
        return sum(high - low for low, high in self.controller.dirty)

    def disk(self, nsid=1):
        return self._machine.dev / f'nvme{self._subsystem}n{nsid + 10}'

    def rescan(self):
        """Update the disks, as Linux does.

        The disk of a namespace whose identifiers have changed is removed, and
        comes back only with the next scan.
        """
        attached = self.controller.attached()
        for nsid in {*attached, *self._shown}:
            folder = self._folder / f'nvme{self._subsystem}c7n{nsid + 10}'
            link = self._machine.sys / 'block' / folder.name
            namespace = attached.get(nsid)
            if nsid not in self._shown:
                folder.mkdir()
                (folder / 'nsid').write_text(f'{nsid}\n')
                (folder / 'size').write_text(f'{namespace.size // 512}\n')
                link.symlink_to(folder)
                self.disk(nsid).symlink_to(namespace.file)
                self._shown[nsid] = namespace.identifier
            elif not namespace or namespace.identifier != self._shown[nsid]:
                shutil.rmtree(folder)
                link.unlink()
                self.disk(nsid).unlink()
                del self._shown[nsid]

    def run(self, command, device, *words):
        """Return the exit status, the output and the errors of nvme-cli."""
        assert device == str(self._machine.dev / 'nvme7')
        return nvme_cli.run(self, command, words)

    def _serial(self):
        return (self._folder / 'serial').read_text().strip()

    def _install(self, test, address):
        def supervise(job, argv, environment, stdout, stderr):
            if argv[0] != 'nvme' or job.device.address != address:
                return other_supervise(job, argv, environment, stdout, stderr)
            self.controller.serial = self._serial()
            status, output, errors = self.run(*argv[1:])
            os.write(stdout.fileno(), output)
            os.write(stderr.fileno(), errors)
            return status

        def ioctl(descriptor, request, *arguments):
            path = pathlib.Path(f'/proc/self/fd/{descriptor}').readlink()
            for namespace in self.controller.namespaces.values():
                if request == _BLKZEROOUT and namespace.file == path:
                    return self.controller.write_zeroes(namespace)
            return other_ioctl(descriptor, request, *arguments)

        other_supervise, other_ioctl = base.Job._supervise, disks.fcntl.ioctl
        (self._machine.root / 'nvme').touch(0o755)
        for owner, name, value in (
            (base, 'PATH', f'{self._machine.root}:{base.PATH}'),
            (base, '_POLL_INTERVAL', 0),
            (base.Job, '_supervise', supervise),
            (disks, 'fcntl', types.SimpleNamespace(ioctl=ioctl)),
        ):
            test.enterContext(mock.patch.object(owner, name, value))
