import sys
import unittest

from nova_plugin import upstream
from tests import helpers
from tests.functional.nova_plugin import base


class ContractTest(unittest.TestCase):
    def test_nova_has_every_private_name_that_we_use(self):
        for contract in (
            upstream.API,
            upstream.METADATA,
            upstream.COMPUTE,
            upstream.CLEANER,
            upstream.IMAGE_PROPERTIES,
        ):
            self.assertEqual([], contract.problems())

    def test_api_loads_neither_the_compute_service_nor_libvirts_driver(self):
        loaded = helpers.run(
            sys.executable,
            '-c',
            'import sys; from nova_plugin.api import metadata, router; '
            'print(*sys.modules)',
        ).split()
        self.assertIn('nova_plugin.rpcapi', loaded)
        for name in (
            'nova.compute.manager',
            'nova.virt.libvirt.driver',
            'nova_plugin.compute',
        ):
            self.assertNotIn(name, loaded)


class VersionsTest(base.NovaTestCase):
    def test_range_is_shown_to_a_reader_but_not_to_a_stranger(self):
        reader, other = self.api_fixture.reader_api, self.api_fixture.other_api
        self.assertEqual(
            {'outfitter': {'min_version': '1.0', 'max_version': '1.5'}},
            self.request('GET', '/outfitter', client=reader).json(),
        )
        refusal = self.request('GET', '/outfitter', client=other)
        self.assertEqual(403, refusal.status_code)

    def test_version_is_echoed_only_when_asked_for(self):
        asked = self.request('GET', '/flavors', X_Outfitter_API_Version='1.0')
        self.assertEqual('1.0', asked.headers['X-Outfitter-API-Version'])
        self.assertEqual(
            'compute 2.100', asked.headers['OpenStack-API-Version']
        )
        plain = self.request('GET', '/flavors')
        self.assertNotIn('X-Outfitter-API-Version', plain.headers)

    def test_unknown_version_gets_406(self):
        answer = self.request('GET', '/flavors', X_Outfitter_API_Version='9.9')
        self.assertEqual(406, answer.status_code)
        self.assertIn('from 1.0 to', answer.text)
