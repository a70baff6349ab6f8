"""The reasons that are given for a flavor, and who may ask for them."""

import json
from unittest import mock

from nova import context
from nova import objects
from nova import policy
from nova.scheduler import filters
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from nova_plugin.scheduler import capacity
from osc_plugin import flavors
from tests import clients
from tests import manual
from tests.functional.nova_plugin.extra_specs import mixed_cloud
from tests.functional.nova_plugin.extra_specs.mixed_cloud import METAL
from tests.functional.nova_plugin.extra_specs.mixed_cloud import PINNED
from tests.functional.nova_plugin.one_time_use import otu

ALIAS = 'pci_passthrough:alias'
SSD = 'aggregate_instance_extra_specs:ssd'


def told(explanation):
    """Return each reason as a line, with its kind and number of hosts."""
    return '\n'.join(
        f'{reason["kind"]} {len(reason["hosts"])}: {reason["problem"]} '
        f'{reason["fix"]} {reason["asked_by"]}'
        for reason in explanation.reasons
    )


class ExplainTestCase(mixed_cloud.CloudTestCase):
    def assert_told(self, pattern, flavor, verdict='never', **options):
        found = self.explain(flavor, **options)
        self.assertRegex(told(found), pattern)
        self.assertEqual(verdict, found.verdict, told(found))


class ReasonsTest(ExplainTestCase):
    def setUp(self):
        super().setUp()
        self.hypervisor('plain', shared='0-3')
        self.hypervisor('nvme', 2, dedicated='4-7', shared='0-3', devices=4)

    def test_reason_names_what_is_lacking_what_asked_and_the_fix(self):
        self.add_trait('nvme', 'CUSTOM_GOLD')
        self.aggregate('fast', ['plain'], zone='east', ssd='true')
        gold = {'trait:CUSTOM_GOLD': 'required'}
        for specs, sizes, pattern in (
            (
                {ALIAS: 'nvme:5'},
                {},
                'never 2: no host has more than 4 CUSTOM_NVME; '
                'pci_passthrough:alias asks for 5',
            ),
            (
                {
                    'resources:CUSTOM_NVMEE': '1',
                    'trait:CUSTOM_GLOD': 'required',
                },
                {},
                r'no provider has CUSTOM_GLOD. Did you mean CUSTOM_GOLD\? '
                r"\['trait:CUSTOM_GLOD'\]\nnever 2: no provider has "
                r'CUSTOM_NVMEE. Did you mean CUSTOM_NVME\?',
            ),
            ({}, {'vcpus': 6}, "than 4 VCPU; the flavor's vcpus asks for 6"),
            (PINNED, {'vcpus': 6}, 'than 4 PCPU; hw:cpu_policy asks for 6'),
            ({'hw:tpm_version': '2.0'}, {}, r"_TPM_2_0.*\['hw:tpm_version'\]"),
            (
                gold | {SSD: 'true'},
                {},
                f'never 1: AggregateInstanceExtraSpecsFilter .* for {SSD}=true'
                f':.*\nnever 1: none of these hosts has CUSTOM_GOLD',
            ),
            (
                {'hw:numa_nodes': '4'},
                {'vcpus': 4},
                'only 2 of the 4 NUMA nodes needed; hw:numa_nodes asks',
            ),
            (
                {'hw:mem_page_size': '1GB'},
                {'ram': 1024},
                'never 2: these hosts have no pages of 1048576 KiB; hw:mem_',
            ),
            ({'hw:mem_encryption': 'true'}, {}, 'has MEM_ENCRYPTION_CONTEXT'),
            ({'hw:numa_nodes': '3'}, {}, 'never 0: .*Choose a hw:numa_nodes'),
            ({ALIAS: 'gpu:1'}, {}, r"gpu is not defined.*API's \[pci\] alias"),
            ({ALIAS: 'nvme:999999999'}, {}, 'more than any host can have'),
            (
                {'resources1:VCPU': '1', 'resources2:MEMORY_MB': '512'},
                {},
                'never 2: Placement refuses the request: .*group_policy',
            ),
        ):
            self.assert_told(pattern, self.flavor(specs, **sizes))

        self.assert_told(
            'none of these hosts is in the aggregate fast in Placement; the '
            'availability zone asks',
            self.flavor(gold),
            availability_zone='east',
        )
        self.assert_told(
            'zone eats has no enabled host. Choose east or nova',
            self.flavor(),
            availability_zone='eats',
        )
        for properties, pattern in (
            ({'trait:CUSTOM_X': 'required'}, "the image's trait:CUSTOM_X"),
            (
                {'hw_architecture': 'sparc64'},
                "ImagePropertiesFilter .* the image's hw_architecture=sparc64",
            ),
            ({'min_ram': 1024}, 'memory is too small.*Use a larger flavor'),
        ):
            image = self.image(**properties)
            self.assert_told(pattern, self.flavor(), image_id=image)

        large = self.flavor(disk=500)
        self.assert_told("DISK_GB; the flavor's disk asks for 500", large)
        self.assertEqual(
            'now', self.explain(large, boot_from_volume=True).verdict
        )

    def test_full_and_disabled_hosts_are_worth_waiting_for(self):
        flavor = self.flavor({ALIAS: 'nvme:3'})
        self.assertTrue(self.boot(flavor))
        self.assert_told(
            'full 1: none of these hosts has more than 1 CUSTOM_NVME free '
            'just now; .*\nnever 1: none of these hosts has any CUSTOM_NVME',
            flavor,
            'not_now',
        )
        # Once there is room, a filter would still reject the host.
        self.assert_told(
            'never 1: AggregateInstance',
            self.flavor({ALIAS: 'nvme:3', SSD: 'a'}),
        )
        for host, change in (
            ('plain', {'status': 'disabled'}),
            ('nvme', {'forced_down': True}),
        ):
            (service,) = self.api.get_services('nova-compute', host)
            self.api.put_service(service['id'], change)
        self.assert_told(
            'unavailable 1: .* is disabled.*\nunavailable 1: .* is down',
            self.flavor(),
            'not_now',
        )

    def test_project_is_the_one_that_was_asked_about(self):
        self.aggregate('theirs', ['plain', 'nvme'], filter_tenant_id='other')
        flavor = self.flavor()
        self.assert_told(
            'AggregateMultiTenancyIsolation rejects these hosts, in the '
            'aggregate theirs: their filter_tenant_id is for other projects',
            flavor,
        )
        self.assertEqual(
            'now', self.explain(flavor, project_id='other').verdict
        )
        self.policy.set_rules(
            {'os_compute_api:servers:create:zero_disk_flavor': 'role:admin'},
            overwrite=False,
        )
        diskless = self.flavor(disk=0)
        self.assert_told('Boot from a volume', diskless, project_id='other')
        private = self.flavor(is_public=False)
        self.assert_told('has no access', private, project_id='other')

        self.flags(
            group='scheduler',
            limit_tenants_to_placement_aggregate=True,
            placement_aggregate_required_for_tenants=True,
            enable_isolated_aggregate_filtering=True,
        )
        self.assert_told('require_tenant_aggregate refuses', flavor)
        self.aggregate(
            'licensed', ['plain', 'nvme'], **{'trait:CUSTOM_A': 'required'}
        )
        self.assert_told(
            'every host is in the aggregate licensed, which is isolated',
            flavor,
            project_id='other',
        )

    def test_host_that_the_scheduler_cannot_use_is_not_promised(self):
        admin = context.get_admin_context()
        flavor = self.flavor({'capabilities:hypervisor_hostname': 'nvme'})
        self.flags(group='scheduler', max_placement_results=1)
        (seen,) = self.explain(self.flavor()).hosts
        other = 'nvme' if seen['node'] == 'plain' else 'plain'
        unseen = self.flavor({'capabilities:hypervisor_hostname': other})
        self.assert_told('max_placement_results', unseen, 'not_now')
        self.assertIsNone(self.boot(unseen))
        bound = self.capacity(self.flavor(vcpus=4))
        self.assertEqual((8, 2), (bound.fits, len(bound.hosts)))
        self.assertIn('more candidates', str(bound.upper_bound_because))

        self.flags(group='scheduler', max_placement_results=1000)
        objects.HostMapping.get_by_host(admin, 'nvme').destroy()
        self.assert_told('discover_hosts', flavor, 'not_now')
        self.assertIsNone(self.boot(flavor))

    def test_nothing_is_claimed_and_the_commands_show_it_all(self):
        def usages():
            return [
                self._get_provider_usages(provider['uuid'])
                for provider in self._get_all_providers()
            ]

        def openstack(*words):
            return clients.run_command(*words, compute=self.nova)

        before = usages()
        fitting = self.flavor({ALIAS: 'nvme:2', 'quota:cpu_limit': '5'})
        shown = json.loads(openstack('flavor explain', fitting, '-f', 'json'))
        self.assertEqual([{'host': 'nvme', 'node': 'nvme'}], shown['hosts'])
        self.assertIn('NUMATopologyFilter', shown['host_filters'])
        self.assertIn('compute_status_filter', shown['request_filters'])
        self.assertIn('Only the vmware driver', shown['notes'][0]['problem'])

        never = self.flavor({ALIAS: 'nvme:5', 'hww:pmu': 'true'})
        table = openstack('flavor explain', never)
        for text in ('never, 2 hosts: nvme, plain', "Did you mean 'hw:pmu'?"):
            self.assertIn(text, table)
        rows = json.loads(
            openstack('flavor capacity', fitting, never, '-f', 'json')
        )
        self.assertEqual([2, 0], [row['Fits'] for row in rows])
        self.assertEqual('CUSTOM_NVME on 1 host', rows[0]['Runs Out First'])
        self.assertIn('more than 4 CUSTOM_NVME', rows[1]['Runs Out First'])
        self.assertEqual(
            'nvme 2\n',
            openstack(
                *('flavor capacity', fitting, '--by-host', '-f', 'value'),
                *('-c', 'Host', '-c', 'Fits'),
            ),
        )
        self.assertEqual(before, usages())
        self.assertEqual([], self.api.get_servers())

    def test_sample_of_the_manual_runs(self):
        flavor = self.nova.get_flavor(self.flavor({ALIAS: 'nvme:2'}))
        printed = manual.run_sample(
            'sample-flavor-explanation',
            cloud=mock.Mock(compute=self.nova),
            flavor=flavor,
        )
        self.assertEqual(['now', 2], printed)

    def test_count_that_is_only_a_bound_says_so(self):
        isolated = self.flavor({ALIAS: 'nvme:2', 'group_policy': 'isolate'})
        with mock.patch.object(capacity, 'TIME_LIMIT', -1):
            late = self.capacity(self.flavor(PINNED, vcpus=3))
        self.assertEqual(1, late.fits)
        self.assertIn('could not be run', str(late.upper_bound_because))
        # One of the filters reads group_policy as an aggregate's key.
        self.assert_told('for group_policy=isolate', isolated)
        self.aggregate('all', ['nvme'], group_policy='isolate')
        self.assertIn(
            'which providers', str(self.capacity(isolated).upper_bound_because)
        )

    def test_disk_that_hosts_share_is_counted_once(self):
        pool = self._post_resource_provider('pool')['uuid']
        self.placement.post(
            '/resource_classes', {'name': 'CUSTOM_POOL'}, version='1.2'
        )
        self._set_inventory(
            pool, {'resource_class': 'CUSTOM_POOL', 'total': 3}
        )
        self._set_provider_traits(pool, ['MISC_SHARES_VIA_AGGREGATE'])
        shared = self.aggregate('shared', ['plain', 'nvme'])
        self._set_aggregate(pool, shared['uuid'])
        flavor = self.flavor({'resources:CUSTOM_POOL': '1'})
        self.assertEqual(3, self.capacity(flavor).fits)
        self.assertEqual(3, len(self.fill(flavor)))
        self.assert_told(
            'full 2: no host has any CUSTOM_POOL', flavor, 'not_now'
        )

    def test_trait_chooses_among_a_hosts_devices(self):
        root = self._get_provider_uuid_by_name('plain')
        self.add_trait('plain', 'CUSTOM_ROOT')
        for name, total in ('a', 1), ('b', 8):
            child = self.placement.post(
                '/resource_providers',
                {'name': name, 'parent_provider_uuid': root},
                version='1.20',
            ).body['uuid']
            self._set_inventory(
                child, {'resource_class': 'SRIOV_NET_VF', 'total': total}
            )
        self.add_trait('a', 'CUSTOM_A')
        device = {'resources:SRIOV_NET_VF': '1'}
        flavor = self.flavor(device | {'trait:CUSTOM_A': 'required'})
        self.assertEqual(1, self.capacity(flavor).fits)
        other = self.flavor(device | {'trait:CUSTOM_A': 'forbidden'})
        self.assertEqual(8, self.capacity(other).fits)
        self.assertEqual(1, len(self.fill(flavor)))
        self.assert_told('full 1: .* SRIOV_NET_VF free', flavor, 'not_now')
        for specs, pattern in (
            (device | {'trait:CUSTOM_ROOT': 'forbidden'}, 'have CUSTOM_ROOT'),
            (
                {'resources1:SRIOV_NET_VF': '1', 'resources1:VCPU': '1'},
                'any SRIOV_NET_VF on one provider with VCPU',
            ),
        ):
            self.assert_told(pattern, self.flavor(specs))

    def test_fault_is_not_taken_for_a_verdict(self):
        def code(flavor, compute=self.nova, **options):
            return self.assertRaises(
                sdk_exceptions.HttpException,
                lambda: flavors.Explanation.of(compute, flavor, **options),
            ).error_code.removeprefix('outfitter.')

        flavor = self.flavor()
        self.assertEqual('flavor.not_found', code('absent'))
        absent = '00000000-0000-4000-8000-000000000000'
        self.assertEqual('image.not_found', code(flavor, image_id=absent))
        self.assertEqual('request.invalid', code(flavor, image_id='../a'))
        self.flags(enforce_new_defaults=True, group='oslo_policy')
        policy.reset()
        member = mixed_cloud.connect(self, 'fake', 'member,reader')
        self.assertEqual('request.forbidden', code(flavor, member))
        self.assertRaises(
            sdk_exceptions.ForbiddenException,
            *(flavors.Capacity.of, member, flavor),
        )
        outage = mock.MagicMock(status_code=503, __bool__=lambda _: False)
        with mock.patch(
            'nova.scheduler.client.report.SchedulerReportClient.get',
            return_value=outage,
        ):
            self.assertEqual('scheduler.unavailable', code(flavor))

        class Broken(filters.BaseHostFilter):
            def host_passes(self, host_state, spec_obj):
                raise KeyError('rack')

        self.scheduler.manager.host_manager.enabled_filters.append(Broken())
        self.assert_told(r"Broken fails with KeyError\('rack'\)", flavor)


class DefaultFiltersTest(ExplainTestCase):
    ADDITIONAL_FILTERS = []
    PCI_IN_PLACEMENT = False

    def test_filter_that_is_off_is_named_and_a_hosts_claim_still_counts(self):
        # With neither CPU set, a host pins the CPUs that it reports as VCPU.
        self.hypervisor('old', devices=1)
        # The scheduler has its filters, whatever the API's own settings are.
        self.flags(
            group='filter_scheduler',
            enabled_filters=['AggregateInstanceExtraSpecsFilter'],
        )
        found = self.explain(self.flavor({SSD: 'true'}))
        self.assertEqual('now', found.verdict)
        (note,) = found.notes
        self.assertEqual(SSD, note['key'])
        self.assertIn('ExtraSpecsFilter is not enabled', note['problem'])

        for specs, vcpus in (
            ({'hw:numa_nodes': '2'}, 2),
            ({ALIAS: 'nvme:2'}, 1),
        ):
            flavor = self.flavor(specs, vcpus)
            self.assert_told('never 1: these hosts have', flavor)
            self.assertIsNone(self.boot(flavor))

        for specs, vcpus in (PINNED, 3), ({ALIAS: 'nvme:1'}, 1):
            flavor = self.flavor(specs, vcpus)
            self.assertIn('then refuses', str(self.explain(flavor).notes))
            self.assertEqual(1, self.capacity(flavor).fits)
            self.assertEqual(1, len(self.fill(flavor)))
            self.assert_told('full 1: ', flavor, 'not_now')

    def test_bare_metal_node_that_is_reserved_or_in_use_is_told_apart(self):
        self.bare_metal()
        self.metal.driver.reserved.add('node-bios')
        self.metal.manager.update_available_resource(
            context.get_admin_context()
        )
        flavor = self.flavor(METAL)
        self.assertTrue(self.boot(flavor))
        self.assert_told(
            '(?s)unavailable 1: .*is reserved.*full 1: ', flavor, 'not_now'
        )


class StockSchedulerTest(mixed_cloud.CloudTestCase):
    def _setup_scheduler_service(self):
        return self.start_service('scheduler')

    def test_error_says_what_to_run(self):
        error = self.assertRaises(
            exceptions.CommandError,
            lambda: clients.run_command(
                'flavor explain', '1', compute=self.nova
            ),
        )
        self.assertIn('Run outfitter-nova-scheduler in place of', str(error))


class DirtyDevicesTest(otu.OtuTestCase):
    def test_devices_are_there_but_dirty(self):
        self.start()
        nova = mixed_cloud.connect(self)
        flavor = self.flavor_for('nvme:2')

        def explained():
            return told(flavors.Explanation.of(nova, flavor))

        server = self._create_server(flavor_id=flavor, networks='none')
        self.assertRegex(explained(), '^full 1: ')
        self._delete_server(server)
        self._run_periodics()
        self.assertRegex(
            explained(),
            '^dirty 1: the devices are there, but .*otu device list',
        )


class DirtyDevicesOutsidePlacementTest(DirtyDevicesTest):
    PCI_IN_PLACEMENT = False
