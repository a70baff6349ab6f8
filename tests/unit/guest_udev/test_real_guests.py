"""Bridges, InfiniBand, LUNs and multipath, as their sysfs shows them."""

from guest_udev import document
from guest_udev import matching
from guest_udev import sysfs
from guest_udev import udev
from tests.unit.guest_udev import machines

DRIVE = document.Origin.CONFIG_DRIVE
CONTROLLER = machines.slot(9)
OTHER_VOLUME = 'cccccccc-bbbb-4ccc-8ddd-eeeeeeeeeeee'


def on_scsi(tag, lun, **keys):
    return machines.disk(
        tag,
        bus='scsi',
        controller=CONTROLLER,
        unit=f'0:0:{lun}',
        address_trusted=True,
        **keys,
    )


class NicTest(machines.MachineTestCase):
    def test_open_vswitch_bridge_does_not_hide_its_nic(self):
        self.virtio_nic('ens3', machines.slot(3))
        self.add('virtual/net/br-ex', address=machines.MAC)
        self.assertEqual(
            {'uplink': 'ens3'},
            self.resolve(machines.nic('uplink'), origin=DRIVE),
        )

    def test_open_vswitch_bridge_does_not_hide_a_containers_veth(self):
        for name, index, peer in (('br-ex', 3, 3), ('eth0', 2, 40)):
            self.add(
                f'virtual/net/{name}',
                address=machines.MAC,
                ifindex=index,
                iflink=peer,
            )
        self.assertEqual(
            {'uplink': 'eth0'},
            self.resolve(machines.nic('uplink', bus='none'), origin=DRIVE),
        )

    def test_infiniband_nic_is_found_and_not_its_partition(self):
        address = '00:00:01:07:fe:80:00:00:00:00:00:00:fa:16:3e:00:00:0a:0b:0c'
        folder = f'pci0000:00/{machines.slot(5)}/net'
        self.add(f'{folder}/ib0', address=address)
        self.add(f'{folder}/ib0.8001', address=address, parent='ib0')
        entry = machines.nic('fabric', mac='fa:16:3e:0a:0b:0c')
        self.assertEqual({'fabric': 'ib0'}, self.resolve(entry, origin=DRIVE))


class DiskTestCase(machines.MachineTestCase):
    def scsi_disk(self, name, lun, serial=None, vendor='QEMU    '):
        folder = f'pci0000:00/{CONTROLLER}/host0/0:0:0:{lun}/block/{name}'
        page = {'device__vpd_pg80': f'....{serial}'} if serial else {}
        self.add(folder, device__vendor=vendor, **page)
        return folder


class LunTest(DiskTestCase):
    def setUp(self):
        super().setUp()
        self.scsi_disk('sda', 0)
        self.local = on_scsi('tmp', 0, disks_without_serial=['0:0:0'])

    def test_lun_takes_no_link_away_whatever_its_serial(self):
        for lun, serial in enumerate([None, 'PUREA1B2', OTHER_VOLUME], 1):
            self.scsi_disk(f'sdb{lun}', lun, serial, vendor='LIO-ORG')
            self.assertEqual(
                {'tmp': 'sda'}, self.resolve(self.local, origin=DRIVE)
            )

    def test_lun_in_a_detached_volumes_place_does_not_get_its_tag(self):
        self.scsi_disk('sdb', 1, 'PUREA1B2', vendor='PURE')
        self.assertEqual(
            {'db': 'no such device is at its address'},
            self.resolve(on_scsi('db', 1, serial=machines.VOLUME)),
        )

    def test_lun_is_found_only_by_an_address_from_the_metadata_service(self):
        self.scsi_disk('sdb', 1, OTHER_VOLUME, vendor='LIO-ORG')
        entries = self.local, on_scsi('db', 1)
        self.assertEqual({'tmp': 'sda', 'db': 'sdb'}, self.resolve(*entries))
        self.assertIn(
            'another volume may have taken its place',
            self.resolve(*entries, origin=DRIVE)['db'],
        )


class MultipathTest(DiskTestCase):
    def mapped(self, name, uuid, *lower):
        folder = f'virtual/block/{name}'
        self.add(folder, dm__uuid=uuid)
        devices = self.root / 'sys/devices'
        for each in lower:
            (devices / each / 'holders').mkdir()
            (devices / each / 'holders' / name).symlink_to(devices / folder)
        return folder

    def properties(self, azimuth=False):
        parsed = document.parse(
            machines.meta_data(on_scsi('db', 1, serial=machines.VOLUME)), DRIVE
        )
        matches = matching.resolve(parsed, sysfs.Sysfs(self.root).machine())
        found = udev.properties(matches, azimuth)
        return {path.name: values for path, values in found.items()}

    def test_links_lead_to_the_mapped_device_and_its_partitions(self):
        paths = [
            self.scsi_disk(name, lun, machines.VOLUME)
            for lun, name in enumerate(['sdb', 'sdc'], 1)
        ]
        disk = self.mapped('dm-0', 'mpath-0QEMU', *paths)
        self.mapped('dm-1', 'part2-mpath-0QEMU', disk)
        self.assertEqual(
            {
                'dm-0': {udev.TAG: 'db', udev.LINKS: 'disk/by-tag/db'},
                'dm-1': {udev.LINKS: 'disk/by-tag/db-part2'},
            },
            self.properties(),
        )

    def test_logical_volume_does_not_take_its_disks_names(self):
        self.mapped('dm-0', 'LVM-x', self.scsi_disk('sdb', 1, machines.VOLUME))
        self.assertEqual(
            {
                'sdb': {
                    udev.TAG: 'db',
                    udev.LINKS: 'disk/by-tag/db disk/openstack/by-tag/db',
                    'OPENSTACK_TAG': 'db',
                }
            },
            self.properties(azimuth=True),
        )
