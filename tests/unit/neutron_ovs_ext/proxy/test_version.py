import unittest

from neutron_ovs_ext import errors
from neutron_ovs_ext.proxy import version


class VersionTest(unittest.TestCase):
    def test_only_an_old_haproxy_is_refused_and_with_its_version(self):
        for number in ('2.6.12-1+deb12u4', '2.10.0', '3.0.5', '3.3-dev7'):
            version.check(f'HAProxy version {number} 2025/01/02 - https://')
        for banner, number in (
            ('HAProxy version 2.4.22-f8e3218 2023/02/14', '2.4.22-f8e3218'),
            ('HA-Proxy version 1.8.27 2020/11/06', '1.8.27'),
        ):
            with self.assertRaisesRegex(
                errors.MetadataError, f'2.6 or later, but this is {number}'
            ):
                version.check(banner)
