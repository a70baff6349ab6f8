import unittest

from nova_plugin.device_tags import document


class DocumentTest(unittest.TestCase):
    def test_unknown_values_are_omitted_and_the_rest_is_kept(self):
        known = {'type': 'disk', 'bus': 'none', 'tags': ['none']}
        self.assertEqual(
            [known, {**known, 'serial': 'none'}],
            document.without_placeholders(
                [
                    {**known, 'address': 'none', 'serial': None},
                    {**known, 'address': None, 'serial': 'none'},
                ]
            ),
        )
