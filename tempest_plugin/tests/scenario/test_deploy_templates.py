"""The specification's example, from templates through Nova to a node."""

from collections.abc import Collection, Iterable
from typing import Any
from urllib import parse

from tempest import config
from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common import api_microversion_fixture

from tempest_plugin.tests import templates

CONF = config.CONF

_ROOT_GB = 50


class DeployTemplatesTest(templates.TemplatesTest):
    # The first version in which a server can have no network.
    compute_min_microversion = '2.37'

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not (
            CONF.outfitter.baremetal_node and CONF.outfitter.baremetal_image
        ):
            raise cls.skipException(
                '[outfitter] baremetal_node or baremetal_image is unset.'
            )

    def setUp(self) -> None:
        super().setUp()
        self.node = f'nodes/{CONF.outfitter.baremetal_node}'
        # The first version in which Placement filters by trait.
        self.useFixture(
            api_microversion_fixture.APIMicroversionFixture(
                self.compute_request_microversion,
                placement_microversion='1.17',
            )
        )

    def _create_bios_template(self, name: str, value: str) -> str:
        settings = [{'name': CONF.outfitter.vmx_setting, 'value': value}]
        step = templates.step(
            'bios.apply_configuration', 110, settings=settings
        )
        return str(self.create_template(name, step)['name'])

    def _create_raid_template(self, name: str, level: str) -> str:
        # Software RAID boots only from a mirror, which has to come first.
        root = {'size_gb': _ROOT_GB, 'raid_level': '1', 'is_root_volume': True}
        disks: list[dict[str, Any]] = [
            root,
            {'size_gb': 'MAX', 'raid_level': level},
        ]
        if controller := CONF.outfitter.raid_controller:
            disks = [disk | {'controller': controller} for disk in disks]
        step = templates.step(
            'raid.create_configuration',
            10,
            logical_disks=disks,
            delete_configuration=True,
        )
        return str(self.create_template(name, step)['name'])

    def _delete_placement_trait(self, trait: str) -> None:
        """Delete Placement's copy of a trait, once no provider has it."""

        def is_gone() -> bool:
            try:
                self.os_admin.placement_client.delete_trait(trait)
            except exceptions.Conflict:
                return False
            except exceptions.NotFound:
                pass
            return True

        self.wait_until(is_gone, f'A provider still has {trait}.')

    def _add_node_traits(self, traits: Collection[str]) -> None:
        for trait in traits:
            self.addCleanup(self._delete_placement_trait, trait)
        for trait in traits:
            path = f'{self.node}/traits/{trait}'
            self.ironic.call('PUT', path, status=204)
            self.addCleanup(self.ironic.call, 'DELETE', path, None, 204)

    def _wait_for_candidate(
        self, resource_class: str, traits: Iterable[str]
    ) -> None:
        """Wait for Nova to tell Placement of the node as it is now."""
        placement = self.os_admin.placement_client
        query = {
            'resources': f'{resource_class}:1',
            'required': ','.join(traits),
        }

        def is_offered() -> bool:
            known = {*placement.list_traits()['traits']}
            return known >= set(traits) and bool(
                placement.list_allocation_candidates(**query)[
                    'allocation_requests'
                ]
            )

        self.wait_until(
            is_offered, f'Placement offers no {parse.urlencode(query)}'
        )

    def _deploy(self, *traits: str) -> tuple[str, Any]:
        """Return the node's BIOS value and RAID level, under a new server."""
        node = self.ironic.call('GET', self.node)
        name = ''.join(
            char if char.isalnum() else '_' for char in node['resource_class']
        )
        resource_class = f'CUSTOM_{name.upper()}'
        flavor = self.create_flavor()
        self.os_admin.flavors_client.set_flavor_extra_spec(
            flavor,
            **{
                f'resources:{standard}': '0'
                for standard in ('VCPU', 'MEMORY_MB', 'DISK_GB')
            },
            **{f'resources:{resource_class}': '1'},
            **{f'trait:{trait}': 'required' for trait in traits},
        )
        self._wait_for_candidate(resource_class, traits)
        servers = self.os_primary.servers_client
        server = self.create_offline_server(
            servers, CONF.outfitter.baremetal_image, flavor
        )
        node = self.ironic.call('GET', self.node)
        self.assertEqual(server, node['instance_uuid'])
        setting = CONF.outfitter.vmx_setting
        bios = self.ironic.call('GET', f'{self.node}/bios/{setting}')
        self.delete_server(servers, server)
        _, disk = node['raid_config']['logical_disks']
        return bios[setting]['value'], disk['raid_level']

    @decorators.idempotent_id('47c8e1d5-0a93-4f62-b8de-59a6f3027cb1')
    def test_each_flavor_leaves_the_node_as_its_templates_say(self) -> None:
        class_a = templates.trait('CLASS_A')
        vmx_on = self._create_bios_template('BM_CONFIG_BIOS_VMX_ON', 'Enabled')
        vmx_off = self._create_bios_template(
            'BM_CONFIG_BIOS_VMX_OFF', 'Disabled'
        )
        mirror = self._create_raid_template('BM_CONFIG_RAID_DISK_MIRROR', '1')
        stripe = self._create_raid_template('BM_CONFIG_RAID_DISK_STRIPE', '0')
        self._add_node_traits([class_a, vmx_on, vmx_off, mirror, stripe])

        # These are FlavorVMXMirror and FlavorNoVMXStripe.
        self.assertEqual(
            ('Enabled', '1'), self._deploy(class_a, vmx_on, mirror)
        )
        self.assertEqual(
            ('Disabled', '0'), self._deploy(class_a, vmx_off, stripe)
        )
