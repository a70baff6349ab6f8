"""Deploys. One class runs them in turn, because some restart services."""

from concurrent import futures
import json
import operator
import re
import subprocess
import tempfile

import openstack
import requests

from cloud_sandbox import catalog
from osc_plugin import baremetal
from tests import helpers
from tests.steps import bios
from tests.steps import disks
from tests.steps import names
from tests.steps import old_raid
from tests.steps import step
from tests.system.ironic_plugin import base
from tests.system.ironic_plugin.base import BIOS
from tests.system.ironic_plugin.base import cli
from tests.system.ironic_plugin.base import files
from tests.system.ironic_plugin.base import MACHINE
from tests.system.ironic_plugin.base import restart

ENDING = [
    'deploy.prepare_instance_boot',
    'deploy.tear_down_agent',
    'deploy.switch_to_tenant_network',
    'deploy.boot_instance',
]


SOFTWARE = [{**disks()[0], 'controller': 'software'}]


def software_raid():
    return step('raid.create_configuration', 10, logical_disks=SOFTWARE)


class DeployTest(base.DeployTestCase):
    def test_bmc_and_agent_do_exactly_what_the_plan_showed(self):
        self.template(
            'CUSTOM_VMX',
            bios(ProcVirtualization='Enabled'),
            aliases=['HW_CPU_X86_VMX'],
        )
        self.template('CUSTOM_SMT', bios(LogicalProc='Disabled'))
        self.template('CUSTOM_MIRROR', software_raid())
        self.template('CUSTOM_FILES', files('/b'), files('/a'))
        self.request(
            'HW_CPU_X86_VMX', 'CUSTOM_SMT', 'CUSTOM_MIRROR', 'CUSTOM_FILES'
        )
        shown = json.loads(
            cli('plan', 'show', MACHINE.name, '-f', 'json').stdout
        )
        self.assertEqual(
            [
                ('bios.apply_configuration', 'CUSTOM_SMT', False),
                ('bios.apply_configuration', 'CUSTOM_VMX', False),
                ('deploy.deploy', 'driver', False),
                ('raid.apply_configuration', 'CUSTOM_MIRROR', True),
                ('deploy.write_image', 'driver', False),
                (ENDING[0], 'driver', False),
                *[('deploy.inject_files', 'CUSTOM_FILES', True)] * 2,
                *((name, 'driver', False) for name in ENDING[1:]),
            ],
            [
                (row['Step'], row['Source'], 'not yet' in row['Note'])
                for row in shown
            ],
        )
        self.assertIn(
            'Translated from raid.create_configuration', shown[3]['Note']
        )

        self.start()
        last = self.end()

        self.assertEqual('succeeded', last.result, last.error)
        self.assertEqual(
            [(row['Step'], row['Arguments']) for row in shown],
            [
                (*names([planned]), planned['args'])
                for planned in last.steps
                if planned['source'] != 'agent'
            ],
        )
        attributes = requests.get(BIOS, timeout=30).json()['Attributes']
        self.assertEqual(
            ('Enabled', 'Disabled'),
            (attributes['ProcVirtualization'], attributes['LogicalProc']),
        )
        ran = self.console()
        self.assertEqual(
            [
                *('deploy.check_disks', 'raid.apply_configuration'),
                *('deploy.write_image', *['deploy.inject_files'] * 2),
            ],
            names(ran),
        )
        self.assertEqual(
            [
                {
                    'raid_config': {'logical_disks': SOFTWARE},
                    'delete_existing': False,
                },
                files('/b')['args'],
                files('/a')['args'],
            ],
            [ran[index]['args'] for index in (1, 3, 4)],
        )

        change = {
            'op': 'add',
            'path': '/instance_info/preserve_ephemeral',
            'value': 'True',
        }
        self.ironic.patch_node(MACHINE.uuid, [change])
        with self.assertRaisesRegex(
            openstack.exceptions.HttpException, 'ephemeral data'
        ):
            self.ironic.set_node_provision_state(MACHINE.uuid, 'rebuild')

    def test_each_of_many_overlapping_patches_holds_or_gets_409(self):
        template = self.template('CUSTOM_A', files('/a'))

        def add(alias):
            return self.ironic.patch(
                '/deploy-templates/CUSTOM_A',
                json=[{'op': 'add', 'path': '/aliases/-', 'value': alias}],
                microversion='1.55',
                retriable_status_codes=[],
            ).status_code

        aliases = [f'CUSTOM_{number:02}' for number in range(24)]
        with futures.ThreadPoolExecutor(8) as pool:
            statuses = dict(zip(aliases, pool.map(add, aliases), strict=True))

        self.assertLessEqual({*statuses.values()}, {200, 409})
        self.assertEqual(
            [alias for alias in aliases if statuses[alias] == 200],
            baremetal.DeployTemplate.of(self.ironic, template.id).aliases,
        )

    def test_plan_is_shown_for_other_traits_or_for_a_flavor(self):
        traits = [f'CUSTOM_{letter}' for letter in 'ABCD']
        for trait in traits:
            self.template(trait, files(f'/{trait}'))
        self.request(*traits)
        flavor = self.cloud.create_flavor('planned', 64, 1, 1)
        self.addCleanup(self.cloud.compute.delete_flavor, flavor)
        self.cloud.set_flavor_specs(
            flavor.id,
            {
                'trait:CUSTOM_A': 'required',
                'trait1:CUSTOM_B': 'required',
                'trait:CUSTOM_C': 'forbidden',
            },
        )

        for options, expected in {
            '--trait CUSTOM_C CUSTOM_D': 'CD',
            '--flavor planned': 'AB',
            '--flavor planned --trait CUSTOM_D': 'ABD',
        }.items():
            result = cli(
                *('plan', 'show', MACHINE.name, *options.split()),
                *('-f', 'value', '-c', 'Source'),
            )
            self.assertEqual(0, result.returncode, result.stderr)
            self.assertEqual(
                {'driver', *(f'CUSTOM_{letter}' for letter in expected)},
                set(result.stdout.split()),
                options,
            )

    def test_edit_deletion_and_restart_change_nothing_in_a_running_deploy(
        self,
    ):
        self.template('CUSTOM_NOOP', bios(ProcTurboMode='Enabled'))
        self.template('CUSTOM_FILES', files('/first'))
        self.request('CUSTOM_NOOP', 'CUSTOM_FILES')
        self.console(is_slow=True)
        self.start()
        self.state('wait call-back')

        edit = (
            'set',
            'CUSTOM_FILES',
            '--steps',
            json.dumps([files('/second')]),
        )
        self.assertEqual(0, cli('template', *edit).returncode)
        restart('ironic-conductor')
        self.assertTrue(
            self.ironic.validate_node(MACHINE.uuid)['deploy'].result
        )
        self.ironic.remove_node_trait(MACHINE.uuid, 'CUSTOM_NOOP')
        self.assertEqual(
            0, cli('template', 'delete', 'CUSTOM_NOOP').returncode
        )
        self.console(is_slow=False)

        self.assertEqual('succeeded', self.end().result)
        ran = self.console()
        self.assertEqual(
            [
                'deploy.check_disks',
                'deploy.write_image',
                'deploy.inject_files',
            ],
            names(ran),
        )
        self.assertEqual(files('/first')['args'], ran[-1]['args'])

    def test_step_that_the_agent_lacks_fails_before_any_of_its_steps_runs(
        self,
    ):
        self.template('CUSTOM_TYPO', step('deploy.inject_file', 50, files=[]))
        self.request('CUSTOM_TYPO')
        self.start()
        self.end()

        last = cli('plan', 'show', MACHINE.name, '--last', '-f', 'json')
        self.assertIn('Did you mean deploy.inject_files?', last.stderr)
        self.assertEqual(
            ['failed', *['not run'] * 6],
            [row['Status'] for row in json.loads(last.stdout)],
        )
        self.assertEqual([], self.console())

    def test_generic_agent_refuses_the_layout_that_the_plan_warned_of(self):
        self.template('CUSTOM_MIRROR', old_raid())
        self.request('CUSTOM_MIRROR')
        self.assertIn(
            'the generic agent needs "controller": "software"',
            cli('plan', 'show', MACHINE.name).stderr,
        )
        self.start()
        self.assertIn("'controller'='software'", self.end().error)

    def test_nodes_registry_refuses_a_misspelt_value(self):
        self.template('CUSTOM_TURBO', bios(ProcTurboMode='Disabeld'))
        self.request('CUSTOM_TURBO')
        shown = cli('plan', 'show', MACHINE.name)
        self.assertEqual(1, shown.returncode)
        self.assertIn('Did you mean Disabled?', shown.stderr)

    def test_enabling_by_class_skips_a_node_that_cannot_run_it(self):
        steps = json.dumps([old_raid()])
        created = cli(
            *(
                'template',
                'create',
                '--name',
                'CUSTOM_MIRROR',
                '--steps',
                steps,
            ),
            *('--alias', 'CUSTOM_SAFE', '--description=Old', '-f', 'json'),
        )
        fields = operator.itemgetter('aliases', 'description')
        self.assertEqual(
            (['CUSTOM_SAFE'], 'Old'), fields(json.loads(created.stdout))
        )
        edit = cli(
            'template',
            'set',
            'CUSTOM_MIRROR',
            '--no-alias',
            '--alias=CUSTOM_B',
            '--description=RAID 1 für /',
        )
        self.assertEqual((0, ''), (edit.returncode, edit.stderr))
        shown = cli('template', 'show', 'CUSTOM_MIRROR', '-f', 'json')
        self.assertEqual(
            (['CUSTOM_B'], 'RAID 1 für /'), fields(json.loads(shown.stdout))
        )
        self.ironic.update_node(MACHINE.uuid, raid_interface='no-raid')
        self.addCleanup(
            self.ironic.update_node, MACHINE.uuid, raid_interface='agent'
        )

        def change(*words):
            result = cli(
                'template',
                *words,
                'CUSTOM_MIRROR',
                '--resource-class=baremetal',
                '-f',
                'json',
            )
            traits = [
                self.ironic.get_node(machine.uuid).traits
                for machine in catalog.MACHINES
            ]
            results = [row['Result'] for row in json.loads(result.stdout)]
            return results, list(map(len, traits))

        self.assertEqual(
            (['would enable', 'unsupported', 'would enable'], [0, 0, 0]),
            change('enable', '--dry-run'),
        )
        self.assertEqual(
            (['enabled', 'unsupported', 'enabled'], [1, 0, 1]),
            change('enable'),
        )
        # On this node, the template's name decides what a shared alias means.
        self.template('CUSTOM_RIVAL', files('/a'), aliases=['CUSTOM_B'])
        self.ironic.add_node_trait(catalog.MACHINES[0].uuid, 'CUSTOM_B')
        self.assertEqual(
            (['in use', 'unchanged', 'disabled'], [2, 0, 0]),
            change('disable'),
        )
        refusal = self.ironic.delete(
            '/deploy_templates/CUSTOM_MIRROR',
            microversion='1.55',
            retriable_status_codes=[],
        )
        self.assertEqual(409, refusal.status_code)
        self.assertIn('1 node has', refusal.text)
        commands = re.findall(
            r'deploy (template disable [\w -]+)', refusal.text
        )
        self.assertEqual(2, len(commands))
        for command in commands:
            self.assertEqual(0, cli(*command.split()).returncode)
        self.ironic.delete_deploy_template('CUSTOM_MIRROR')

    def test_api_refuses_what_a_conductor_without_the_hook_would_ignore(self):
        self.template(
            'CUSTOM_VMX',
            bios(ProcVirtualization='Enabled'),
            aliases=['HW_CPU_X86_VMX'],
        )
        self.request('HW_CPU_X86_VMX')
        self.reconfigure(
            lambda text: text.replace('no-vendor,outfitter', 'no-vendor'),
            'ironic-conductor',
        )

        with self.assertRaisesRegex(
            openstack.exceptions.BadRequestException,
            "HW_CPU_X86_VMX is an alias.*does not have Outfitter's hook",
        ):
            self.start()
        self.state('available')

    def test_tables_are_added_beside_templates_and_services_insist_on_them(
        self,
    ):
        self.template('CUSTOM_OLD', files('/b'), files('/a'))
        helpers.run(
            *('mariadb', '--host=127.0.0.1', '--user=openstack', 'ironic'),
            f'--password={catalog.PASSWORD}',
            '--execute=DROP TABLE outfitter_template_aliases, '
            'outfitter_template_descriptions, outfitter_bios_changes, '
            'outfitter_deploys, outfitter_alembic_version',
        )
        self.addCleanup(helpers.run, 'outfitter-ironic-dbsync', 'upgrade')
        self.assertEqual(
            'none\n', helpers.run('outfitter-ironic-dbsync', 'version')
        )
        for service in ('ironic-api', 'ironic-conductor'):
            self.assertIn(
                'outfitter-ironic-dbsync upgrade', self.startup_error(service)
            )

        helpers.run('outfitter-ironic-dbsync', 'upgrade')

        self.assertEqual(
            '2\n', helpers.run('outfitter-ironic-dbsync', 'version')
        )
        template = baremetal.DeployTemplate.of(self.ironic, 'CUSTOM_OLD')
        self.assertEqual([files('/b'), files('/a')], template.steps)
        template.set_aliases(self.ironic, ['CUSTOM_NEW'])
        self.ironic.delete_deploy_template(template.id)

    def startup_error(self, service):
        """Start a second copy of a service, and return why it fails."""
        other = self.enterContext(tempfile.NamedTemporaryFile('w'))
        other.write('[DEFAULT]\nhost = another\n[api]\nport = 16385\n')
        other.flush()
        result = subprocess.run(
            [
                *('timeout', '60', service),
                *(
                    '--config-file=/etc/ironic/ironic.conf',
                    f'--config-file={other.name}',
                ),
            ],
            capture_output=True,
            text=True,
        )
        self.assertNotIn(result.returncode, (0, 124))
        return result.stdout + result.stderr
