"""Which servers get udev rules, and the changes of tag that those forbid."""

import re
from unittest import mock

from nova import service
from nova.tests import fixtures as nova_fixtures
from nova.tests.functional.libvirt import base as libvirt_base
from oslo_utils.fixture import uuidsentinel

from nova_plugin.device_tags import smbios
from tests.functional.nova_plugin.device_tags import definitions
from tests.functional.nova_plugin.device_tags import tags

KEY = 'outfitter:udev_rules'


class RulesTestCase(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        definitions.keep(self)

    @property
    def domain(self):
        server = self.api.get_server(self.server['id'])
        host = self.computes[server['OS-EXT-SRV-ATTR:host']].driver._host
        return host.get_connection().lookupByUUIDString(server['id'])

    def names(self):
        """Return the names in the running guest's rules, or None."""
        rules = smbios.rules_in(self.domain.power_ons[-1])
        return rules and sorted(rule.name for rule in rules)

    def change(self, device, tag):
        """Return when a change takes effect, or the code of its refusal."""
        answer = self.request(
            'PUT',
            f'{self.path}/devices/{device["id"]}',
            {'device': {'tag': tag}},
            **tags.VERSION_1_5,
        ).json()
        return answer.get('error_code') or answer['device']['takes_effect']


class RequestTest(RulesTestCase):
    def test_server_outranks_its_image_its_flavor_and_the_cloud(self):
        for own, image, flavor, cloud, has_rules in (
            (None, None, None, False, False),
            (None, None, None, True, True),
            (None, None, 'true', False, True),
            (None, 'True', 'false', False, True),
            ('false', 'true', 'true', True, False),
            ('maybe', None, 'true', False, True),
        ):
            self.flags(udev_rules=cloud, group='outfitter')
            created = self._create_image({KEY: image} if image else {})
            self.boot(
                ['web'],
                specs=flavor and {KEY: flavor},
                metadata={KEY: own} if own else {},
                imageRef=created['id'],
                block_device_mapping_v2=[],
            )
            story = own, image, flavor, cloud
            self.assertEqual(
                ['web'] if has_rules else None, self.names(), story
            )
            self.assertEqual(
                has_rules, 'outfitter.devices' in self.domain.power_ons[-1]
            )
            self._delete_server(self.server)
            self.glance.delete(None, created['id'])

    def test_property_that_is_set_later_counts_from_the_next_power_on(self):
        self.boot(['web'], ['tmp'])
        nic, root = self.devices()['web'], self.devices()['root']
        self.assertEqual('now', self.change(nic, 'front'))

        self.api.post_server_metadata(self.server['id'], {KEY: 'true'})
        self.assertEqual('with_guest_tool', self.change(root, 'system'))
        self._reboot_server(self.server)
        self.assertEqual(['front', 'tmp'], self.names())

        self.api.post_server_metadata(self.server['id'], {KEY: 'false'})
        self._reboot_server(self.server, hard=True)
        self.assertIsNone(self.names())

    def test_guest_with_no_smbios_table_is_promised_no_rules(self):
        self.boot(['web'], metadata={KEY: 'true'})
        bare = re.sub('(?s)<sysinfo.*</sysinfo>', '', self.domain.defined)
        self.domain.defined = self.domain.power_ons[-1] = bare
        self.assertEqual('now', self.change(self.devices()['web'], 'front'))


class HeldTagTest(RulesTestCase):
    def setUp(self):
        super().setUp()
        self.boot(['web'], ['tmp'], metadata={KEY: 'true'})
        self.nic, self.disk, self.root = map(
            self.devices().get, ('web', 'tmp', 'root')
        )

    def test_held_tag_moves_only_while_the_server_is_stopped(self):
        self.assertEqual('at_power_on', self.change(self.disk, None))
        self.assertEqual('outfitter.tag.held', self.change(self.root, 'tmp'))
        refusal = self.set_tag(self.root, 'tmp')
        self.assertEqual(409, refusal.status_code)
        self.assertIn('Stop the server first', refusal.text)
        # A NIC's rule does not hold a disk's tag.
        self.assertEqual('at_power_on', self.change(self.root, 'web'))
        self.assertEqual('at_power_on', self.change(self.disk, 'tmp'))
        self.change(self.disk, None)

        self._suspend_server(self.server)
        self.assertEqual('outfitter.tag.held', self.change(self.root, 'tmp'))
        self._resume_server(self.server)
        self.assertEqual(['tmp', 'web'], self.names())

        self._stop_server(self.server)
        self.assertEqual('at_power_on', self.change(self.root, 'tmp'))
        self._start_server(self.server)
        (_, rule) = smbios.rules_in(self.domain.power_ons[-1])
        self.assertEqual(('disk', f'*{self.root["serial"]}*', 'tmp'), rule)

    def test_attachment_gets_a_held_tag_only_once_its_holder_has_gone(self):
        self.change(self.disk, None)
        self.change(self.nic, None)
        for refusal in (self.attach_volume('tmp'), self.attach_nic('web')):
            self.assertEqual(409, refusal.status_code, refusal.text)
            self.assertIn('Stop the server first', refusal.text)
        self.assertEqual([], self.api.get_server_volumes(self.server['id']))

        self._detach_interface(self.server, self.nic['id'])
        self.assertEqual(200, self.attach_nic('web').status_code)
        self.assertEqual(
            200, self.attach_volume('db', uuidsentinel.other).status_code
        )

    def test_old_holder_cannot_return_while_another_has_its_tag(self):
        port = nova_fixtures.NeutronFixture.port_1['id']
        self.neutron._ports[port]['mac_address'] = 'fa:16:3e:00:00:99'

        def attach_port(**tag):
            body = {'interfaceAttachment': {'port_id': port, **tag}}
            return self.request('POST', f'{self.path}/os-interface', body)

        self.attach_volume('db')
        attach_port(tag='back')
        self._reboot_server(self.server, hard=True)
        self.api.delete_server_volume(self.server['id'], uuidsentinel.volume)
        self._detach_interface(self.server, port)
        self.attach_volume('db', uuidsentinel.other)
        self.attach_nic('back')

        for refusal in (self.attach_volume('old'), attach_port()):
            self.assertEqual(409, refusal.status_code, refusal.text)
        unchanged = self.change(self.devices()['db'], 'db')
        self.assertEqual('at_power_on', unchanged)


class MoveTest(libvirt_base.LibvirtMigrationMixin, RulesTestCase):
    def test_rules_travel_unchanged_to_an_upstream_host_and_back(self):
        self.boot(['web'], ['tmp'], metadata={KEY: 'true'})
        rules = smbios.rules_in(self.domain.power_ons[-1])
        self.assertEqual(2, len(rules))
        self.flags(compute_driver='libvirt.LibvirtDriver')
        upstream = {'nova-compute': 'nova.compute.manager.ComputeManager'}
        with mock.patch.dict(service.SERVICE_MANAGERS, upstream):
            self.start_compute('compute2')

        ours, stock = self.computes.values()
        for hosts in ((ours, stock), (stock, ours)):
            self.src, self.dest = hosts
            self._live_migrate(self.server)
            server = self.api.get_server(self.server['id'])
            self.assertEqual(self.dest.host, server['OS-EXT-SRV-ATTR:host'])
            self.assertEqual(rules, smbios.rules_in(self.domain.XMLDesc(0)))
