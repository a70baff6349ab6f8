"""The life of a server, which the system tier shows on q35, on i440fx."""

from tests.system.nova_plugin import base
from tests.system.nova_plugin.device_tags import test_guests


class I440fxTest(test_guests.LifeOfAServer, base.GuestTestCase):
    IMAGE = {'hw_machine_type': 'pc', 'hw_scsi_model': 'virtio-scsi'}
    BUSES = ('virtio', 'ide', 'sata', 'scsi', 'usb')
    BUS = 'scsi'
