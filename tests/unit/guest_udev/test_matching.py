from guest_udev import document
from tests.unit.guest_udev import machines
from tests.unit.guest_udev.machines import disk
from tests.unit.guest_udev.machines import nic
from tests.unit.guest_udev.machines import slot
from tests.unit.guest_udev.machines import VOLUME

# The specification's examples give both NICs this address.
SHARED_MAC = '01:22:22:42:22:21'


class IdentityTest(machines.MachineTestCase):
    def test_mac_and_truncated_serial_outrank_a_wrong_address(self):
        self.virtio_nic('eth0', slot(3))
        self.virtio_disk('vda', slot(4))
        self.virtio_disk('vdb', slot(5), VOLUME)
        self.assertEqual(
            {'web': 'eth0', 'db': 'vdb'},
            self.resolve(
                nic('web', address=slot(9)),
                disk('db', serial=VOLUME, address=slot(4)),
            ),
        )

    def test_serial_is_matched_whole_where_the_bus_shows_it_whole(self):
        for name, lun, serial in (('sda', 0, VOLUME[:-1]), ('sdb', 1, VOLUME)):
            self.add(
                f'{slot(4)}/virtio1/host2/target2:0:0/2:0:0:{lun}/block/{name}',
                device__vpd_pg80=f'\0\0\0${serial}',
            )
        self.assertEqual(
            {'db': 'sdb'}, self.resolve(disk('db', bus='scsi', serial=VOLUME))
        )

    def test_serials_that_truncate_alike_need_a_trusted_address(self):
        self.add_pci_bus()
        self.virtio_disk('vdb', slot(5), VOLUME)
        here = disk('a', serial=VOLUME, address=slot(5))
        gone = disk('b', serial=VOLUME[:-1] + '0', address=slot(6))
        self.assertNotIn('vdb', self.resolve(here, gone).values())

        here['address_trusted'] = gone['address_trusted'] = True
        self.assertEqual(
            {'a': 'vdb', 'b': 'no such device is at its address'},
            self.resolve(here, gone),
        )

    def test_device_that_took_a_detached_ones_place_gets_no_tag(self):
        self.virtio_nic('eth0', slot(3), 'fa:16:3e:00:00:02')
        self.virtio_disk('vda', slot(4))
        self.add('virtual/block/loop0')
        self.assertEqual(
            {
                'web': 'no device here has its MAC address',
                'db': 'no device here has its serial',
            },
            self.resolve(
                nic('web', address=slot(3), address_trusted=True),
                disk(
                    'db', serial=VOLUME, address=slot(4), address_trusted=True
                ),
            ),
        )

    def test_bond_and_vlan_do_not_hide_the_nics_under_them(self):
        other = 'fa:16:3e:00:00:02'
        self.virtio_nic('eth0', slot(3))
        self.virtio_nic('eth1', slot(4), bonding_slave__perm_hwaddr=other)
        self.add('virtual/net/bond0', address=machines.MAC, lower_eth0='')
        self.assertEqual(
            {'a': 'eth0', 'b': 'eth1'},
            self.resolve(nic('a'), nic('b', mac=other)),
        )

    def test_repeated_tag_names_no_device_even_if_one_device_is_gone(self):
        self.virtio_disk('vdb', slot(5), VOLUME)
        self.assertEqual(
            {'db': '2 devices have this tag'},
            self.resolve(disk('db', serial=VOLUME), disk('db', serial='gone')),
        )

    def test_two_entries_never_share_a_device(self):
        self.virtio_disk('vdb', slot(5), 'serial')
        self.assertEqual(
            dict.fromkeys('ab', 'another entry fits vdb as well'),
            self.resolve(
                disk('a', serial='serial'),
                disk('b', address=slot(5), address_trusted=True),
            ),
        )


class AddressTest(machines.MachineTestCase):
    """A scratch disk without a serial, next to the root disk."""

    def setUp(self):
        super().setUp()
        self.virtio_disk('vda', slot(4))
        self.virtio_disk('vdb', slot(5))

    def from_upstream(self, *others, address=5, **options):
        scratch = disk('scratch', address=slot(address), serial=None)
        return self.resolve(scratch, *others, check_schema=False, **options)[
            'scratch'
        ]

    def from_outfitter(self, *without_serial, **options):
        scratch = disk(
            'scratch',
            address=slot(without_serial[-1]),
            address_trusted=True,
            disks_without_serial=list(map(slot, without_serial)),
        )
        return self.resolve(scratch, **options)['scratch']

    def test_upstream_live_address_is_used_on_a_machine_with_one_bus(self):
        self.assertEqual('vdb', self.from_upstream())

    def test_upstream_address_is_not_used_on_a_machine_with_more(self):
        self.add_pci_bus()
        self.assertIn('may have misnumbered', self.from_upstream(address=4))

    def test_upstream_address_is_not_used_from_a_drive_or_an_old_copy(self):
        for origin in (
            document.Origin.CONFIG_DRIVE,
            document.Origin.EARLIER_BOOT,
        ):
            self.assertIn('out of date', self.from_upstream(origin=origin))

    def test_upstream_address_is_not_used_if_another_proves_wrong(self):
        self.virtio_nic('eth0', slot(3))
        self.assertIn(
            'is wrong', self.from_upstream(nic('web', address=slot(2)))
        )

    def test_upstream_address_never_leads_a_local_disks_tag_to_a_volume(self):
        self.virtio_disk('vdc', slot(6), VOLUME)
        self.assertIn('no such device', self.from_upstream(address=6))

    def test_upstream_placeholder_none_is_not_an_address(self):
        sata = disk('db', bus='none', address='none', serial=None)
        self.assertIn(
            'no address', self.resolve(sata, check_schema=False)['db']
        )

    def test_trusted_address_is_used_from_any_origin_on_any_machine(self):
        self.add_pci_bus()
        for origin in (
            document.Origin.METADATA_SERVICE,
            document.Origin.CONFIG_DRIVE,
            document.Origin.EARLIER_BOOT,
        ):
            self.assertEqual('vdb', self.from_outfitter(4, 5, origin=origin))

    def test_document_that_was_not_renewed_never_leads_to_the_root_disk(self):
        for origin in (
            document.Origin.METADATA_SERVICE,
            document.Origin.CONFIG_DRIVE,
        ):
            self.assertIn(
                'have moved', self.from_outfitter(3, 4, origin=origin)
            )

    def test_disk_that_a_resize_put_in_anothers_unit_gets_no_tag(self):
        def add(name, lun, **files):
            path = f'{slot(6)}/virtio3/host2/2:0:0:{lun}/block/{name}'
            self.add(path, **files)

        swap = disk(
            'swap',
            bus='scsi',
            controller=slot(6),
            unit='0:0:1',
            address_trusted=True,
            disks_without_serial=['0:0:0', '0:0:1'],
        )
        add('sda', 0)
        add('sdb', 1)
        add('sr0', 3)
        add('sdc', 4, device__vpd_pg80=f'\0\0\0${VOLUME}')
        self.assertEqual({'swap': 'sdb'}, self.resolve(swap))

        add('sdd', 2)
        self.assertIn('have moved', self.resolve(swap)['swap'])

    def test_volume_that_hides_its_serial_needs_a_live_address(self):
        self.add(f'{slot(6)}/usb1/1-2/1-2:1.0/host2/2:0:0:0/block/sda')
        volume = disk(
            'db',
            serial=VOLUME,
            bus='usb',
            controller=slot(6),
            unit='2',
            address_trusted=True,
        )
        self.assertEqual({'db': 'sda'}, self.resolve(volume))
        self.assertIn(
            'another volume may have taken its place',
            self.resolve(volume, origin=document.Origin.CONFIG_DRIVE)['db'],
        )


class SpecificationTest(machines.MachineTestCase):
    TAGS = {'oracledb': 'disk-vol-123456', 'squidcache': 'disk-vol-789321'}

    def xen(self):
        devices = []
        for number, (tag, serial) in enumerate(self.TAGS.items()):
            devices += [
                nic(
                    f'nfvfunc{number + 1}',
                    bus='xen',
                    address=str(number),
                    mac=SHARED_MAC,
                ),
                disk(tag, bus='ide', address=f'0:{number}', serial=serial),
                disk(
                    tag,
                    bus='xen',
                    address=str(number),
                    path=f'/dev/xvd{"ab"[number]}',
                    serial=serial,
                ),
            ]
        return self.resolve(*devices, origin=document.Origin.CONFIG_DRIVE)

    def test_xen_guest_prefers_the_paravirtual_disk(self):
        self.add('vif-0/net/eth1', address=SHARED_MAC)
        self.add('vif-1/net/eth0', address=SHARED_MAC)
        for number, serial in enumerate(self.TAGS.values()):
            self.add(
                f'0000:00:01.1/ata1/host0/0:0:{number}:0/block/sd{"ab"[number]}',
                device__vpd_pg80=f'\0\0\0\x14{serial:20}',
            )
        nics = {'nfvfunc1': 'eth1', 'nfvfunc2': 'eth0'}
        self.assertEqual(
            {**nics, 'oracledb': 'sda', 'squidcache': 'sdb'}, self.xen()
        )

        self.add('vbd-51712/block/xvda')
        self.add('vbd-51728/block/xvdb')
        self.assertEqual(
            {**nics, 'oracledb': 'xvda', 'squidcache': 'xvdb'}, self.xen()
        )

    def test_container_goes_by_the_names_that_it_was_given(self):
        for name in ('eth0', 'eth1'):
            self.add(f'virtual/net/{name}', address=SHARED_MAC)
        for name in ('sda', 'sdb'):
            self.add(f'virtual/block/{name}')
        self.assertEqual(
            {
                'nfvfunc1': 'eth0',
                'nfvfunc2': 'eth1',
                'oracledb': 'sda',
                'squidcache': 'sdb',
            },
            self.resolve(
                nic('nfvfunc1', bus='none', mac=SHARED_MAC, devname='eth0'),
                nic('nfvfunc2', bus='none', mac=SHARED_MAC, devname='eth1'),
                *(
                    disk(tag, bus='none', serial=serial, path=path)
                    for tag, serial, path in (
                        ('oracledb', 'disk-vol-2352423', '/dev/sda'),
                        ('squidcache', 'disk-vol-24235252', '/dev/sdb'),
                    )
                ),
                origin=document.Origin.CONFIG_DRIVE,
            ),
        )
