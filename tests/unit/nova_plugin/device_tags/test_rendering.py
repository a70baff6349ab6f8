import unittest

import jsonschema

from nova_plugin.device_tags import rendering
from tests import documents


class RenderingTest(unittest.TestCase):
    def test_unknown_values_are_omitted_and_the_rest_is_kept(self):
        known = {'type': 'disk', 'bus': 'none', 'tags': ['none']}
        self.assertEqual(
            [known, {**known, 'serial': 'none'}],
            rendering.without_placeholders(
                [
                    {**known, 'address': 'none', 'serial': None},
                    {**known, 'address': None, 'serial': 'none'},
                ]
            ),
        )

    def test_schema_refuses_what_upstream_nova_writes_for_the_unknown(self):
        good = {'type': 'disk', 'bus': 'scsi', 'tags': ['db']}
        jsonschema.Draft202012Validator.check_schema(documents.SCHEMA)
        documents.checked([good])
        for bad in (
            {'address': 'none'},
            {'address': '0:1'},
            {'address_trusted': True},
            {'serial': None},
            {'tags': []},
            {'type': 'nic'},
        ):
            with self.assertRaises(jsonschema.ValidationError, msg=bad):
                documents.checked([good | bad])
