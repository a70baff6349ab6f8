"""Clean a host's one-time-use devices whenever a server there is deleted.

Usage: clean_on_delete.py TRANSPORT_URL HOST PROGRAM [ARGUMENT ...]
The program is also given the device's address. OS_CLOUD names an admin.
"""

import logging
import subprocess
import sys
import threading

import openstack
from oslo_config import cfg
import oslo_messaging

from osc_plugin.resources import OtuDevice

LOG = logging.getLogger(__name__)


class Endpoint:
    filter_rule = oslo_messaging.NotificationFilter(
        event_type=r'^instance\.delete\.end$'
    )

    def __init__(self, host: str, program: list[str]) -> None:
        self.cloud = openstack.connect(placement_api_version='1.26')
        self.host, self.program = host, program
        self.lock = threading.Lock()

    def info(self, *notification: object) -> None:
        """Clean every dirty device, so a lost message only causes a delay."""
        with self.lock:
            dirty, _ = OtuDevice.survey(self.cloud.compute, self.host, 'dirty')
            for device in dirty:
                try:
                    if device.provider_id:
                        self.clean(device)
                except Exception:
                    LOG.exception('%s stays dirty.', device.address)

    def clean(self, device: OtuDevice) -> None:
        placement = self.cloud.placement
        url = f'/resource_providers/{device.provider_id}/inventories'
        # The provider's generation is read before the clean, so Placement
        # refuses the update if the device has been given out meanwhile.
        body = placement.get(url, raise_exc=True).json()
        inventory = body['inventories'][device.resource_class]
        # If reserved is 0 already, somebody has said that it is clean.
        if inventory['reserved'] and self.is_dirty(device):
            subprocess.run([*self.program, device.address], check=True)
            inventory['reserved'] = 0
            placement.put(url, json=body, raise_exc=True)

    def is_dirty(self, device: OtuDevice) -> bool:
        return bool(device.fetch(self.cloud.compute).state == 'dirty')


def main(url: str, host: str, *program: str) -> None:
    logging.basicConfig()
    listener = oslo_messaging.get_notification_listener(
        oslo_messaging.get_notification_transport(cfg.CONF, url),
        [oslo_messaging.Target('nova', 'versioned_notifications')],
        [Endpoint(host, list(program))],
        executor='threading',
        pool=f'clean-on-delete-{host}',
    )
    listener.start()
    print('Listening', flush=True)
    threading.Event().wait()


if __name__ == '__main__':
    main(*sys.argv[1:])
