"""OpenStack-Ansible's code for merging, and our playbooks, on one host.

Its roles cannot be installed. The variables and the tasks here are in their
place, and each task gives config_template the variable that the role gives it.
"""

import json

import fixtures

from cloud_sandbox import catalog
from tests.slow.deploy import throwaway
from tests.slow.deploy import tools

RECIPE = tools.RECIPES / 'openstack-ansible'

_GROUPS = (
    'ironic_conductor',
    'nova_api_metadata',
    'nova_api_os_compute',
    'nova_compute',
)
_VARIABLES = {
    'ansible_connection': 'local',
    'ansible_python_interpreter': '/usr/bin/python3',
    'internal_lb_vip_address': '127.0.0.1',
    'neutron_nova_metadata_insecure': False,
    'neutron_nova_metadata_port': 8775,
    'neutron_nova_metadata_protocol': 'http',
    'neutron_plugin_type': 'ml2.ovs',
    'nova_metadata_proxy_secret': catalog.PASSWORD,
    'outfitter_other_agent_extensions': ['dhcp'],
    'venv_tag': 'test',
    **tools.VENDORS,
}
_OVERRIDES = {
    'ironic/ironic.conf': 'ironic_ironic_conf_overrides',
    tools.AGENT_FILE: 'neutron_openvswitch_agent_ini_overrides',
    'nova/api-paste.ini': 'nova_api_paste_ini_overrides',
    'nova/nova.conf': 'nova_nova_conf_overrides',
    'nova/nova-compute.conf': 'nova_nova_conf_overrides',
    'nova-compute': 'nova_compute_init_overrides',
    'nova-scheduler': 'nova_scheduler_init_overrides',
}
_UNITS = ('nova-compute', 'nova-scheduler')


class OpenStackAnsible(fixtures.Fixture):
    def __init__(self, environment):
        super().__init__()
        self._environment = environment

    def _setUp(self):
        self.host = self.useFixture(throwaway.Host(self._environment))
        self.host.write(
            '/opt/osa/inventory',
            ''.join(f'[{group}]\nhost\n' for group in _GROUPS),
        )
        self.host.run(f"""
            install -D {RECIPE}/outfitter.yml \\
                /opt/osa/group_vars/all/00-outfitter.yml
            mkdir -p /openstack/venvs
            for project in ironic neutron nova; do
                ln -s {throwaway.SCRIPTS.parent} /openstack/venvs/$project-test
            done
            """)

    def attempt(self, playbook, features):
        self.host.write(
            '/opt/osa/host_vars/host.yml',
            json.dumps(_VARIABLES | {'outfitter_features': features}),
        )
        plugins = self._environment / 'share/ansible/plugins'
        return self.host.attempt(
            f'ANSIBLE_PIPELINING=true ANSIBLE_ACTION_PLUGINS={plugins}/action '
            f'ANSIBLE_LIBRARY={plugins}/modules OSA_CONFIG_DIR=/opt/osa '
            f'{self._environment}/bin/ansible-playbook -i /opt/osa/inventory '
            f'{playbook}'
        )

    def play(self, playbook, features):
        result = self.attempt(playbook, features)
        assert not result.returncode, result.stdout + result.stderr
        return result.stdout

    def merge(self, features, files):
        """Merge the recipe into a cloud's files.

        Return those files, and the command for each of Nova's.
        """
        files = files | {
            name: f'[Service]\nExecStart=/bin/{name}\n' for name in _UNITS
        }
        tasks = []
        for name, variable in _OVERRIDES.items():
            self.host.write(f'/opt/base/{name}', files[name])
            arguments = {
                'src': f'/opt/base/{name}',
                'dest': f'/opt/base/{name}',
                'config_overrides': f'{{{{ {variable} }}}}',
                'config_type': 'ini',
            }
            tasks.append({'config_template': arguments})
        play = {'hosts': 'all', 'gather_facts': False, 'tasks': tasks}
        self.host.write('/opt/osa/merge.yml', json.dumps([play]))
        self.play('/opt/osa/merge.yml', features)
        merged = {
            name: self.host.read(f'/opt/base/{name}') for name in _OVERRIDES
        }
        commands = {
            name: merged.pop(name).rpartition('/')[2].strip()
            for name in _UNITS
        }
        return merged, commands
