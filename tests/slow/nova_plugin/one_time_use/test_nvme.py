"""The cleaner with a real kernel and nvme-cli, on QEMU's NVMe controllers."""

import json
import pathlib
import sys
import tempfile
import unittest

import openstack

from cloud_sandbox import state
from cloud_sandbox.lab import vm
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.reasons import Code
from nova_plugin.one_time_use.reasons import Reason
from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.transitions import Event

SECRET = b"tenant's secret!"
SIZE = 32 << 20
# Each controller's slot, and what sets it apart.
SLOTS = {
    name: 0x10 + number
    for number, name in enumerate(
        [
            'hidden',
            'plain',
            'mounted',
            'swap',
            'open',
            'failing',
            'shared',
            'sibling',
            'unused',
            'zeroes',
            'scrubbed',
            'protected',
        ]
    )
}
# QEMU's controllers all have Format, so the weakest method has to be forced.
WRITE_ZEROES = """
import sys, time, types
from nova_plugin.one_time_use import records
from nova_plugin.one_time_use.cleaners import base, nvme
nvme.choose = lambda *_: nvme.Method.WRITE_ZEROES
device = records.Device(sys.argv[1], '', id='')
job = base.Job(device, '', time.monotonic() + 1200)
options = {option.dest: option.default for option in nvme.NvmeCleaner.OPTIONS}
nvme.NvmeCleaner(types.SimpleNamespace(**options)).clean(job)
print(*job.methods)
"""
SETTINGS = """
[DEFAULT]
host = host
transport_url = fake://
[outfitter]
device_ledger_path = /tmp
cleaning_profiles = drives, gpus
[outfitter_cleaning_drives]
resource_classes = CUSTOM_NVME
cleaners = nvme, pci-reset
[outfitter_cleaning_gpus]
resource_classes = CUSTOM_GPU
cleaners = command, pci-reset
command = /bin/true
"""


def address(name):
    return f'0000:00:{SLOTS[name]:02x}.0'


class NvmeTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.images = pathlib.Path(
            cls.enterClassContext(
                tempfile.TemporaryDirectory(dir=state.INSIDE.data)
            )
        )
        cloud = cls.enterClassContext(openstack.connect(cloud='admin'))
        cls.host = cls.enterClassContext(vm.VirtualHost(cloud, cls.hardware()))
        cls.arrange()
        host_ledger = ledger.Ledger(cls.host.folder, 'host')
        host_ledger.create()
        for name in set(SLOTS) - {'sibling', 'zeroes'}:
            device = records.Device(
                *(address(name), '1b36:0010', None),
                'CUSTOM_GPU' if name == 'scrubbed' else 'CUSTOM_NVME',
                in_placement=False,
                managed=name != 'hidden',
                id=name,
            )
            if name != 'unused':
                device = device.after(Event.CLAIMED).queued(
                    Event.VACATED, Reason.of(Code.USED)
                )
            host_ledger.save(device)
        (cls.host.folder / 'nova.conf').write_text(SETTINGS)
        # The shared folder has no locks that the two kernels agree on.
        cls.output = cls.shell(
            f'cp -r {host_ledger.folder} /tmp; '
            f'outfitter-device-cleaner --once '
            f'--config-file {cls.host.folder}/nova.conf; echo "status $?"; '
            f'cp -r /tmp/host {cls.host.folder}'
        )
        cls.devices = {device.id: device for device in host_ledger.devices()}

    @classmethod
    def hardware(cls):
        words = ['-device', 'intel-iommu']
        for name in ('hidden', 'shared'):
            words += ['-device', f'nvme-subsys,id=of-{name},nqn={name}']
        extra = {
            'hidden': ',subsys=of-hidden',
            'shared': ',subsys=of-shared',
            'sibling': ',subsys=of-shared',
            'failing': ',smart_critical_warning=4',
        }
        for name, slot in SLOTS.items():
            serial = name.replace('sibling', 'shared')
            words += [
                '-device',
                f'nvme,id={name},addr={slot:x},serial={serial}'
                f'{extra.get(name, "")}',
            ]
        namespaces = {
            name: f'bus={name}' for name in SLOTS if name != 'sibling'
        }
        namespaces['protected'] += ',ms=8,pi=1,pil=1'
        namespaces['detached'] = 'bus=hidden,nsid=2,detached=on'
        for name, options in namespaces.items():
            (cls.images / name).write_bytes(SECRET * (SIZE // len(SECRET)))
            words += [
                '-drive',
                f'id=d-{name},if=none,format=raw,file={cls.images / name}',
                *('-device', f'nvme-ns,drive=d-{name},{options}'),
            ]
        return words

    @classmethod
    def shell(cls, script):
        return cls.host.run('sh', '-c', script)

    @classmethod
    def arrange(cls):
        folders = {
            name: f'/sys/bus/pci/devices/{address(name)}' for name in SLOTS
        }
        mounted, swap = (
            f'/dev/$(basename {folders[name]}/nvme/nvme*/nvme*n1)'
            for name in ('mounted', 'swap')
        )
        for name in ('hidden', 'open', 'sibling', 'scrubbed'):
            cls.shell(
                f'set -e; cd {folders[name]}; echo vfio-pci >driver_override; '
                f'echo {address(name)} >driver/unbind; '
                f'echo {address(name)} >/sys/bus/pci/drivers_probe'
            )
        # It is a partition that is mounted, in another mount namespace.
        cls.shell(
            f'set -e; printf "o\\nn\\np\\n1\\n\\n+8M\\nw\\n" | '
            f'busybox fdisk {mounted}; '
            f'mkfs.ext4 -qF {mounted}p1; mkdir /tmp/m; '
            f'unshare -m --propagation=unchanged sh -c "mount {mounted}p1 '
            f'/tmp/m; setsid sleep 3000 >/dev/null 2>&1 &"; '
            f'mkswap {swap}; swapon {swap}; '
            f'group=$(basename $(readlink {folders["open"]}/iommu_group)); '
            f'setsid sleep 3000 <>/dev/vfio/$group >/dev/null 2>&1 &'
        )

    def data(self, name):
        return (self.images / name).read_bytes()

    def assert_ended(self, name, expected, reason):
        device = self.devices[name]
        self.assertEqual(expected, device.state, self.output)
        self.assertIn(reason, str(device.reason))

    def driver(self, name):
        link = f'/sys/bus/pci/devices/{address(name)}/driver'
        return pathlib.Path(self.host.run('readlink', link).strip()).name

    def test_drive_is_erased_and_reset_and_its_serial_is_learnt(self):
        self.assert_ended(
            'plain', 'available', 'nvme secure-format, pci-reset'
        )
        self.assertNotIn(SECRET, self.data('plain'))
        self.assertEqual('plain', self.devices['plain'].serial)

    def test_drive_on_vfio_is_erased_with_its_hidden_namespace(self):
        self.assert_ended('hidden', 'available', 'secure-format')
        for name in ('hidden', 'detached'):
            self.assertEqual(bytes(SIZE), self.data(name))
        self.assertEqual('vfio-pci', self.driver('hidden'))

    def test_drives_that_the_host_or_a_guest_uses_are_refused(self):
        self.assertIn('status 1', self.output)
        for name, reason in {
            'mounted': 'The host is using',
            'swap': 'The host is using',
            'open': 'open in a guest',
        }.items():
            self.assert_ended(name, 'dirty', reason)
            self.assertTrue(self.data(name).endswith(SECRET * 1000))
        self.assertEqual('vfio-pci', self.driver('open'))

    def test_drive_with_a_critical_warning_is_erased_and_quarantined(self):
        self.assert_ended('failing', 'quarantined', 'was erased, and')
        self.assertTrue(self.devices['failing'].verified)
        self.assertNotIn(SECRET, self.data('failing'))

    def test_format_keeps_protection_information(self):
        self.assert_ended('protected', 'available', 'secure-format')
        folder = f'/sys/bus/pci/devices/{address("protected")}/nvme'
        found = json.loads(
            self.shell(
                f'nvme id-ns /dev/$(ls {folder}) --namespace-id=1 -o json'
            )
        )
        metadata = found['lbafs'][found['flbas']]['ms']
        self.assertEqual((0b1001, 8), (found['dps'], metadata))
        self.assertNotIn(SECRET, self.data('protected'))

    def test_shared_subsystem_and_unused_drive_are_not_touched(self):
        self.assert_ended('shared', 'quarantined', 'has another controller')
        for name in ('shared', 'unused'):
            self.assertEqual(b'', self.data(name).replace(SECRET, b''))

    def test_drive_on_vfio_that_a_command_does_not_erase_is_caught(self):
        self.assert_ended('scrubbed', 'quarantined', 'gpus did not erase')
        self.assertEqual('vfio-pci', self.driver('scrubbed'))

    def test_inode_outlasts_a_change_of_driver_but_not_a_removal(self):
        name = address('sibling')
        look = f'stat -L -c %i /sys/bus/pci/devices/{name}'
        before, rebound, rescanned = self.shell(
            f'set -e; cd /sys/bus/pci; {look}; '
            f'echo {name} >devices/{name}/driver/unbind; '
            f'echo {name} >drivers_probe; {look}; '
            f'echo 1 >devices/{name}/remove; echo 1 >rescan; {look}'
        ).split()
        self.assertEqual(before, rebound)
        self.assertNotEqual(before, rescanned)

    def test_write_zeroes_leaves_only_zeroes(self):
        self.assertEqual(
            'nvme write-zeroes\n',
            self.host.run(
                sys.executable, '-c', WRITE_ZEROES, address('zeroes')
            ),
        )
        self.assertEqual(bytes(SIZE), self.data('zeroes'))
