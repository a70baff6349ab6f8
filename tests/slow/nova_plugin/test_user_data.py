"""Locked user data, with the real cloud-init of a Debian guest."""

import json

from tests.slow import debian_guest

USER_DATA = """\
#cloud-config
hostname: from-user-data
write_files:
  - {path: /etc/secret, content: hunter2}
mounts:
  - [tmpfs, /srv, tmpfs, defaults]
runcmd:
  - echo ran >>/root/runs
"""
STATUS = """\
python3 -c '
import http.client, sys
service = http.client.HTTPConnection("169.254.169.254")
service.request("GET", sys.argv[1])
print(service.getresponse().status)'"""
CONFIGURED = (
    'hostname; cat /etc/secret /root/runs /root/.ssh/authorized_keys '
    '/etc/ssh/ssh_host_ed25519_key.pub; findmnt -no FSTYPE /srv'
)


class LockedUserDataTest(debian_guest.DebianTestCase):
    def statuses(self):
        return [
            int(self.shell(f'{STATUS} {path}'))
            for path in (
                '/openstack/latest/user_data',
                '/latest/user-data',
                '/openstack/latest/meta_data.json',
            )
        ]

    def test_reboot_keeps_what_the_first_boot_configured(self):
        self.boot(self.debian_image(), self.new_flavor(ram=768), [], USER_DATA)
        self.shell('cloud-init status --wait')
        configured = self.shell(CONFIGURED)
        self.assertIn('from-user-data\nhunter2ran\n', configured)
        self.assertEqual([200, 200, 200], self.statuses())

        self.nova.set_server_metadata(
            self.server, **{'outfitter:user_data': 'locked'}
        )
        self.await_shell(f'[ $({STATUS} /latest/user-data) = 403 ]')
        self.assertEqual([403, 403, 200], self.statuses())
        self.reboot_from_inside('systemctl reboot')

        self.shell('cloud-init status --wait')
        self.assertEqual(configured, self.shell(CONFIGURED))
        result = json.loads(self.shell('cat /run/cloud-init/result.json'))
        self.assertEqual([], result['v1']['errors'])
        self.assertEqual([403, 403, 200], self.statuses())
