"""What each way of starting a guest tells it of its tags, through SMBIOS."""

import contextlib
import hashlib
import json
import time
from unittest import mock

import fixtures
from lxml import etree
from nova import context
from nova import objects
from nova.compute import manager
from nova.tests.fixtures import libvirt
from nova.virt.libvirt import driver
from nova.virt.libvirt import host
from oslo_utils.fixture import uuidsentinel

from nova_plugin import compat
from nova_plugin.compute import resets
from nova_plugin.device_tags import inventory
from tests.functional.nova_plugin.device_tags import definitions
from tests.functional.nova_plugin.device_tags import tags


@contextlib.contextmanager
def dispatching(host):
    """Stand in for the green thread that takes events from libvirt's thread.

    Nova's fixture does not start it. With native threads there is none.
    """
    owner = getattr(host, '_event_handler', host)
    if hasattr(owner, '_init_events_pipe') and not owner._event_queue:
        owner._init_events_pipe()
    yield
    if hasattr(owner, '_event_queue') and not owner._event_queue.empty():
        owner._dispatch_events()


class PowerOnTestCase(tags.TagsTestCase):
    def setUp(self):
        super().setUp()
        definitions.keep(self)
        self.boot(nics=[None], disks=['tag0'])
        self.disk = self.devices()['tag0']
        self.tag = 'tag0'

    @property
    def host(self):
        server = self.api.get_server(self.server['id'])
        return self.computes[server['OS-EXT-SRV-ATTR:host']].driver._host

    @property
    def domain(self):
        return self.host.get_connection().lookupByUUIDString(self.server['id'])

    def table(self):
        """Return the OEM strings of the running guest."""
        root = etree.fromstring(self.domain.power_ons[-1])
        strings = root.xpath('sysinfo/oemStrings/entry/text()')
        self.assertEqual(2, len(strings))
        return dict(text.split('=') for text in strings)

    def retag(self):
        self.tag += '+'
        self.assertEqual(200, self.set_tag(self.disk, self.tag).status_code)

    def assert_told_of_the_tag(self):
        fields = json.dumps(['disk', self.tag, self.disk['serial']])
        self.assertEqual(
            hashlib.sha256(fields.encode()).hexdigest()[:16],
            self.table()['outfitter:tag-digests'],
        )

    def act(self, action, status='ACTIVE'):
        self.api.post_server_action(self.server['id'], action)
        self._wait_for_server_parameter(
            self.server, {'status': status, 'OS-EXT-STS:task_state': None}
        )

    def instance(self):
        return objects.Instance.get_by_uuid(
            context.get_admin_context(), self.server['id']
        )

    def reset(self):
        """Reset the guest, and return whether it was powered off."""
        domain = self.domain
        # Nova's fixture never tells the driver that it has connected.
        self.host._conn_event_handler(True, None)
        with (
            mock.patch.object(compat, 'spawn', lambda run, *args: run(*args)),
            mock.patch.object(domain, 'destroy', wraps=domain.destroy) as cut,
            dispatching(self.host),
        ):
            domain.reset_from_inside()
        return cut.called


class PowerOnTest(PowerOnTestCase):
    def test_every_power_on_has_the_present_tags_and_an_id_of_its_own(self):
        self.assert_told_of_the_tag()
        self.start_compute('compute2')
        image = self.server['image']['id']
        seen = {self.table()['outfitter:power-on']}
        for actions in (
            [({'reboot': {'type': 'SOFT'}},)],
            [({'reboot': {'type': 'HARD'}},)],
            [({'os-stop': None}, 'SHUTOFF'), ({'os-start': None},)],
            [({'rebuild': {'imageRef': image}},)],
        ):
            self.retag()
            for action in actions:
                self.act(*action)
            self.assert_told_of_the_tag()
            self.assertFalse(self.reset(), actions)
            seen.add(self.table()['outfitter:power-on'])
        self.assertEqual(5, len(seen))

        self.retag()
        self.migrate()
        self.assert_told_of_the_tag()

    def test_unrescue_does_not_bring_back_the_table_from_before(self):
        folder = self.useFixture(fixtures.TempDir()).path
        self.enterContext(
            mock.patch(
                'nova.virt.libvirt.utils.get_instance_path',
                return_value=folder,
            )
        )
        self.retag()
        self.act({'rescue': {}}, 'RESCUE')
        self.act({'unrescue': None})
        self.assert_told_of_the_tag()

    def reboot_without_inventory(self, kind):
        with mock.patch.object(inventory, 'take', side_effect=TimeoutError):
            self.act({'reboot': {'type': kind}})

    def test_failed_inventory_still_confirms_an_unchanged_tag(self):
        for kind in ('SOFT', 'HARD'):
            self.reboot_without_inventory(kind)
            self.assert_told_of_the_tag()

    def test_failed_inventory_confirms_nothing_after_a_change_of_tag(self):
        with mock.patch.object(inventory, 'take', side_effect=TimeoutError):
            self.set_tag(self.disk, 'never published')
        for kind in ('SOFT', 'HARD'):
            self.reboot_without_inventory(kind)
            self.assertEqual('', self.table()['outfitter:tag-digests'])

    def test_change_of_the_definition_during_the_inventory_is_kept(self):
        take = inventory.take

        def take_while_changed(*args):
            self.domain.defined = self.domain.defined.replace(
                self.disk['serial'], 'changed'
            )
            return take(*args)

        with mock.patch.object(inventory, 'take', take_while_changed):
            self.act({'reboot': {'type': 'SOFT'}})

        self.assertIn('<serial>changed<', self.domain.power_ons[-1])

    def test_failed_soft_reboot_leaves_the_next_reset_a_power_cycle(self):
        self.retag()
        with mock.patch.object(
            driver.LibvirtDriver, '_soft_reboot', side_effect=OSError
        ):
            self.act({'reboot': {'type': 'SOFT'}})
        self.assertTrue(self.reset())

    def test_power_on_at_host_boot_is_recorded(self):
        self.retag()
        self.domain.destroy()
        self.computes['compute1'].manager._resume_guests_state(
            context.get_admin_context(), self.instance(), []
        )
        self.assert_told_of_the_tag()
        self.assertNotIn(resets.RETAGGED, self.instance().system_metadata)

    def test_soft_reboot_is_made_hard_if_the_guest_cannot_be_redefined(self):
        self.retag()
        write = host.Host.write_instance_config
        errors = [libvirt.libvirtError('refused')]

        def fail_once(*args):
            if errors:
                raise errors.pop()
            return write(*args)

        calls, domain = mock.Mock(), self.domain
        for name in ('shutdown', 'destroy'):
            spy = mock.patch.object(domain, name, wraps=getattr(domain, name))
            calls.attach_mock(self.enterContext(spy), name)
        with mock.patch.object(host.Host, 'write_instance_config', fail_once):
            self.act({'reboot': {'type': 'SOFT'}})

        self.assertEqual(mock.call.shutdown(), calls.mock_calls[0])
        self.assert_told_of_the_tag()


class ResetTest(PowerOnTestCase):
    def test_reset_is_a_power_cycle_only_once_a_disk_has_lost_a_tag(self):
        root, nic = self.devices()['root'], self.devices()['port']
        self.set_tag(root, 'first tag')
        for tag in ('nic', None):
            self.set_tag(nic, tag)
        self.assertFalse(self.reset())
        self.set_tag(root, None)
        self.retag()

        self.assertTrue(self.reset())

        self.assert_told_of_the_tag()
        self._wait_for_server_parameter(
            self.server, {'status': 'ACTIVE', 'OS-EXT-STS:task_state': None}
        )
        self.assertFalse(self.reset())

    def test_debug_log_says_why_a_reset_became_a_hard_reboot_or_did_not(self):
        log = self.debug_log()
        self.reset()
        self.assertIn('no disk has lost a tag', log.output)

        request_id = self.set_tag(self.disk, 'new').headers[
            'X-OpenStack-Request-ID'
        ]
        self.reset()

        self.assertRegex(
            log.output,
            f'{request_id}.*Disk {self.disk["id"]} is losing its tag',
        )
        actions = self.request('GET', f'{self.path}/os-instance-actions')
        reboot_id = actions.json()['instanceActions'][0]['request_id']
        self.assertRegex(log.output, f'{reboot_id}.*Power cycling the guest')
        self.assertRegex(log.output, f'{reboot_id}.*no longer become hard')

    def test_resumed_guest_keeps_its_table_until_it_resets(self):
        before = self.table()
        self._suspend_server(self.server)
        self.retag()
        self._resume_server(self.server)
        self.assertEqual(before, self.table())
        # A live migration gives libvirt this definition to compare.
        self.assertIn(before['outfitter:power-on'], self.domain.defined)

        self.assertTrue(self.reset())
        self.assert_told_of_the_tag()

    def test_change_of_tag_is_remembered_when_the_service_restarts(self):
        self.retag()
        self.computes['compute1'] = self.restart_compute_service('compute1')
        self.assertTrue(self.reset())

    def test_owner_sees_the_power_cycle_as_a_reboot(self):
        self.retag()
        self.reset()
        actions = self.request('GET', f'{self.path}/os-instance-actions')
        latest = actions.json()['instanceActions'][0]
        self.assertEqual(
            ('reboot', None), (latest['action'], latest['message'])
        )
        self.notifier.wait_for_versioned_notifications('instance.reboot.end')

    def attach_and_wait(self, tag):
        body = {'volumeId': uuidsentinel.volume} | (
            {'tag': tag} if tag else {}
        )
        self.api.post_server_volume(
            self.server['id'], {'volumeAttachment': body}
        )
        self._wait_for_volume_attach(self.server['id'], uuidsentinel.volume)

    def detach_and_wait(self):
        self.api.delete_server_volume(self.server['id'], uuidsentinel.volume)
        self._wait_for_volume_detach(self.server['id'], uuidsentinel.volume)

    def test_volume_that_returns_without_its_tag_needs_a_power_cycle(self):
        self.attach_and_wait(None)
        self.detach_and_wait()
        self.attach_and_wait('db')
        self.assertFalse(self.reset())
        self.detach_and_wait()
        self.attach_and_wait(None)
        self.assertTrue(self.reset())

    def test_volume_stays_though_cinder_hides_it_from_the_service_user(self):
        self.attach_and_wait('db')
        self.retag()
        with mock.patch.object(
            manager.ComputeManager, '_delete_dangling_bdms'
        ) as delete:
            self.assertTrue(self.reset())
            delete.assert_not_called()
            self.act({'reboot': {'type': 'HARD'}})
            delete.assert_called_once()

    def test_busy_guest_is_left_running(self):
        self.retag()
        instance = self.instance()
        instance.task_state = 'migrating'
        instance.save()
        self.assertFalse(self.reset())
        self.assertIn('because it is migrating', self.stdlog.logger.output)

        instance.task_state = None
        instance.save()
        self.assertTrue(self.reset())

    def test_guest_that_may_have_booted_by_now_is_left_running(self):
        self.retag()
        save = objects.Instance.save
        with mock.patch.object(resets, 'time') as clock:
            clock.monotonic.return_value = time.monotonic()

            def save_slowly(*args, **kwargs):
                clock.monotonic.return_value += 6
                save(*args, **kwargs)

            with mock.patch.object(objects.Instance, 'save', save_slowly):
                self.assertFalse(self.reset())

        self.assertIn('5 s have passed', self.stdlog.logger.output)
        self.assertIsNone(self.instance().task_state)
        self.assertTrue(self.reset())

    def test_guest_is_left_running_only_if_it_cannot_start_without_a_user(
        self,
    ):
        # This guest was built without a TPM, and so has no secret for one.
        self.enterContext(
            mock.patch.object(driver.LibvirtDriver, '_add_vtpm_device')
        )
        tpm = {'hw:tpm_version': '2.0'}
        security = 'hw:tpm_secret_security'
        can_choose = compat.HAS_TPM_SECRET_SECURITY
        for specs, has_secret, is_cycled in (
            (tpm, False, False),
            (tpm | {security: 'host'}, False, False),
            (tpm | {security: 'host'}, True, can_choose),
            (tpm | {security: 'deployment'}, False, can_choose),
            ({'accel:device_profile': 'fpga'}, False, False),
        ):
            self.retag()
            instance = self.instance()
            instance.flavor.extra_specs = specs
            instance.save()
            secret = mock.Mock() if has_secret else None
            with mock.patch.object(
                host.Host, 'find_secret', return_value=secret
            ):
                self.assertEqual(is_cycled, self.reset(), specs)

    def test_guest_is_left_running_if_a_volume_needs_a_user(self):
        self.attach_and_wait(None)
        self.retag()
        mapping = objects.BlockDeviceMapping.get_by_volume_and_instance(
            context.get_admin_context(), uuidsentinel.volume, self.server['id']
        )
        for kind, connection in (
            ('multiattach', {'multiattach': True}),
            ('encrypted', {'data': {'encrypted': True, 'volume_id': 'id'}}),
        ):
            mapping.connection_info = json.dumps(connection)
            mapping.save()
            with mock.patch.object(
                host.Host, 'find_secret', return_value=None
            ):
                self.assertFalse(self.reset())
            self.assertIn(f'its {kind} volume', self.stdlog.logger.output)

    def test_failed_power_cycle_is_an_error_that_a_hard_reboot_repairs(self):
        self.retag()
        with mock.patch.object(
            definitions.Domain, 'createWithFlags', side_effect=OSError
        ):
            self.reset()

        server = self.api.get_server(self.server['id'])
        self.assertEqual('ERROR', server['status'])
        self.assertEqual('OSError', server['fault']['message'])
        self.act({'reboot': {'type': 'HARD'}})
        self.assert_told_of_the_tag()
