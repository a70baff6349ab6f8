"""A simulated NVMe drive in a simulated machine, with nvme-cli to reach it."""

import os
import pathlib
import struct
from unittest import mock

from nova_plugin.one_time_use.cleaners import base


class Drive:
    """Gives a device of ``machine.plug`` a drive that nvme-cli can reach.

    The serial is the one that the machine's sysfs shows.
    """

    def __init__(self, test, machine, address, **values):
        self._controller = machine.folder(address) / 'nvme/nvme7'
        self._values = {
            **{'model': 'Simulated drive', 'firmware': '1.0'},
            **{'slots': ['1.0'], 'active_slot': 1, 'next_slot': 0},
            **{'percent_used': 3, 'critical_warning': 0},
            **{'write_commands': 100, 'units_written': 10},
        }
        self.change(**values)
        machine.link(address, 'driver', 'bus/pci/drivers/nvme')
        program = pathlib.Path(machine.root, 'nvme')
        program.touch(0o755)
        path = f'{machine.root}:{base.PATH}'
        test.enterContext(mock.patch.object(base, 'PATH', path))
        real = base.Job._supervise

        def supervise(job, argv, environment, stdout, stderr):
            if argv[0] != 'nvme' or job.device.address != address:
                return real(job, argv, environment, stdout, stderr)
            os.write(stdout.fileno(), self._page(argv[1]))
            return 0

        test.enterContext(mock.patch.object(base.Job, '_supervise', supervise))

    def change(self, **values):
        """Change the firmware, slots, active_slot, next_slot, wear, ..."""
        self._values.update(values)
        for name, key in (('model', 'model'), ('firmware_rev', 'firmware')):
            (self._controller / name).write_text(f'{self._values[key]}\n')

    def write(self):
        """Write one block, as a server or another machine would."""
        self._values['write_commands'] += 1

    def _page(self, command):
        values = self._values
        if command == 'id-ctrl':
            serial = (self._controller / 'serial').read_text().strip()
            text = f'{serial:20}{values["model"]:40}{values["firmware"]:8}'
            return struct.pack('4x4092s', text.encode())
        if command == 'fw-log':
            slots = ''.join(f'{slot:8}' for slot in values['slots'])
            active = values['active_slot'] | values['next_slot'] << 4
            return struct.pack('B7x504s', active, slots.encode())
        assert command == 'smart-log'
        return struct.pack(
            '<B4xB42xQ24xQ424x',
            *(values['critical_warning'], values['percent_used']),
            *(values['units_written'], values['write_commands']),
        )
