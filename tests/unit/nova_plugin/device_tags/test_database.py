import unittest
from unittest import mock

from nova import objects
from nova.network import model

from nova_plugin.device_tags import database


class PortTest(unittest.TestCase):
    def test_only_a_well_formed_pci_slot_is_a_passed_through_function(self):
        objects.register_all()
        for rows in (
            objects.VirtualInterfaceList,
            objects.BlockDeviceMappingList,
        ):
            self.enterContext(
                mock.patch.object(
                    rows, 'get_by_instance_uuid', return_value=[]
                )
            )
        profiles = {
            'passed through': {'pci_slot': '0001:8A:1f.7'},
            'malformed': {'pci_slot': 'slot 1'},
            'not a string': {'pci_slot': 5},
            'virtual': {},
            'no profile': None,
        }
        instance = mock.Mock()
        instance.get_network_info.return_value = [
            model.VIF(id=port_id, profile=profile)
            for port_id, profile in profiles.items()
        ]

        ports = database.DeviceRows(None, instance).ports()

        self.assertEqual(
            dict.fromkeys(profiles) | {'passed through': (1, 0x8A, 0x1F, 7)},
            {port_id: port.pci_address for port_id, port in ports.items()},
        )
