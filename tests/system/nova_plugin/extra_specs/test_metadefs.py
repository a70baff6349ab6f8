"""``outfitter-metadefs``, with the real Glance."""

import json
import pathlib
import tempfile
import unittest

import openstack

from tests import helpers


class MetadefsTest(unittest.TestCase):
    def test_glance_loads_the_files_and_serves_what_is_in_them(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        glance = self.enterContext(openstack.connect(cloud='admin')).image
        helpers.run('outfitter-metadefs', folder)

        helpers.run('glance-manage', 'db', 'load_metadefs', folder)

        served = {}
        for path in folder.iterdir():
            written = json.loads(path.read_text())
            url = f'/metadefs/namespaces/{written["namespace"]}'
            self.addCleanup(glance.delete, url)
            self.addCleanup(
                glance.put,
                url,
                json={'namespace': written['namespace'], 'protected': False},
            )
            namespace = glance.get(url, raise_exc=True).json()
            self.assertEqual(written['properties'], namespace['properties'])
            for kind in namespace['resource_type_associations']:
                served.setdefault(kind['name'], {}).update(
                    namespace['properties']
                )
        flavors, images = (
            served['OS::Nova::Flavor'],
            served['OS::Glance::Image'],
        )
        self.assertIn('optional', flavors['os:secure_boot']['enum'])
        self.assertEqual(0, flavors['resources:VCPU']['minimum'])
        self.assertIn('virtio', images['hw_disk_bus']['enum'])
