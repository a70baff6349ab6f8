"""What a simulated host has and does, which follows from its name."""

import uuid

PER_HOST = 4
#: The end of a silent host's name.
SILENT = '-silent'
ADDRESS = '0000:81:00.0'
SERVICES = [
    {
        'binary': binary,
        'alive': True,
        'version': '1.0',
        'features': ['one-time-use_devices'],
    }
    for binary in ('nova-compute', 'outfitter-device-cleaner')
]


def is_silent(host):
    """Say whether a host never answers, though its service counts as up."""
    return host.endswith(SILENT)


def views_of(host):
    return [
        {
            'id': str(uuid.uuid5(uuid.NAMESPACE_DNS, f'{slot}.{host}')),
            'address': f'0000:81:{slot:02x}.0',
            'vendor_id': '1b36',
            'product_id': '0010',
            'serial': f'{host}-{slot}',
            'resource_class': 'CUSTOM_NVME',
            'provider_id': str(uuid.uuid5(uuid.NAMESPACE_DNS, host)),
            'present': True,
            'state': 'available',
            'since': '2026-12-01T09:30:00Z',
            'new': False,
            'erased': True,
            'verified': True,
            'retired': False,
        }
        for slot in range(PER_HOST)
    ]
