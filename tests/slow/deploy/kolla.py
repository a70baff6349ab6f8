"""Kolla's and Kolla-Ansible's own code, on a host with no container engine.

The host stands for every container. It has Kolla's start scripts, and the
services' commands only print their names.
"""

import json

import fixtures

from cloud_sandbox import catalog
from tests.slow.deploy import throwaway
from tests.slow.deploy import tools

RECIPE = tools.RECIPES / 'kolla'
OUTPUT = '/etc/kolla-output'

_GLOBALS = {
    'kolla_base_distro': 'debian',
    'kolla_internal_vip_address': '127.0.0.1',
    'network_interface': 'lo',
    'enable_haproxy': 'no',
    'enable_ironic': 'yes',
    'enable_neutron_qos': 'yes',
    'ironic_dnsmasq_dhcp_ranges': [{'range': '192.0.2.2,192.0.2.9'}],
    'node_config_directory': OUTPUT,
    'ansible_python_interpreter': '/usr/bin/python3',
    'ansible_become': False,
}
# In the sandbox, Nova's two APIs share one file.
_OVERRIDES = {
    'ironic/ironic.conf': ['ironic.conf'],
    tools.AGENT_FILE: ['neutron/openvswitch_agent.ini'],
    'nova/nova.conf': ['nova/nova-api.conf', 'nova/nova-metadata.conf'],
    'nova/nova-scheduler.conf': ['nova/nova-scheduler.conf'],
    'nova/nova-compute.conf': ['nova/nova-compute.conf'],
}
_PASTE = 'nova/api-paste.ini'
_COMMANDS = (
    'apache2 ironic-conductor ironic-dbsync nova-compute nova-manage '
    'nova-scheduler outfitter-device-cleaner outfitter-ironic-dbsync '
    'outfitter-metadata-proxy outfitter-nova-compute outfitter-nova-dbsync '
    'outfitter-nova-scheduler uwsgi'
)
# This is in place of the module's main(). Its own code checks the arguments.
_RECORD = """
    import json
    parameters = generate_module()
    with open('/var/tmp/containers', 'a') as file:
        print(json.dumps(parameters.params), file=file)
    parameters.exit_json(changed=True)
"""


class Kolla(fixtures.Fixture):
    def __init__(self, environment):
        super().__init__()
        self._environment = environment

    def _setUp(self):
        self.host = self.useFixture(throwaway.Host(self._environment))
        self._docker = next(self._environment.rglob('docker/macros.j2')).parent
        self._share = self._environment / 'share/kolla-ansible'
        self._install_recipe()
        self._prepare_containers()

    def set_features(self, features):
        self.host.write(
            '/etc/kolla/globals.d/site.yml',
            json.dumps({'outfitter_features': features, **tools.VENDORS}),
        )

    def generate(self):
        """Have Kolla-Ansible write the services' files."""
        self._run('genconfig -p /opt/ansible/site.yml -t nova,neutron,ironic')

    def merge(self, features, files):
        """Merge the recipe into another cloud's files, with Kolla's code.

        Return those files, and the command for each of Nova's.
        """
        self.set_features(features)
        tasks = []
        for name, overrides in _OVERRIDES.items():
            self.host.write(f'/opt/base/{name}', files.get(name, ''))
            sources = [f'/etc/kolla/config/{path}' for path in overrides]
            arguments = {
                'sources': [f'/opt/base/{name}', *sources],
                'dest': f'/opt/base/{name}',
            }
            tasks.append({'merge_configs': arguments})
        extensions = {'neutron_agent_extensions': [{'name': 'dhcp'}]}
        play = {'hosts': 'all', 'vars': extensions, 'tasks': tasks}
        self.host.write('/opt/ansible/merge.yml', json.dumps([play]))
        self._run('genconfig -p /opt/ansible/merge.yml')
        merged = {
            name: self.host.read(f'/opt/base/{name}') for name in _OVERRIDES
        }
        self.host.write(f'/etc/{_PASTE}', files[_PASTE])
        self._hook('uwsgi', 'nova')
        merged[_PASTE] = self.host.read(f'/etc/{_PASTE}')
        return merged, {
            command: self._hook(command, command)
            for command in ('nova-compute', 'nova-scheduler')
        }

    def _hook(self, command, file):
        return self.host.run(
            f'cp /opt/base/nova/{file}.conf /etc/nova/nova.conf; '
            f'CMD={command}; . {RECIPE}/image/extend_start.sh; echo -n $CMD'
        )

    def play(self, name):
        """Return what a playbook asks of the containers, and runs in them."""
        self.host.run(': >/var/tmp/containers; : >/var/tmp/executed')
        self._run(f'deploy -p /opt/ansible/{name}')
        requests = self.host.read('/var/tmp/containers').splitlines()
        return (
            list(map(json.loads, requests)),
            self.host.read('/var/tmp/executed').splitlines(),
        )

    def file_of(self, service, name):
        return self.host.read(f'{OUTPUT}/{service}/{name}')

    def start(self, service, image=None, shared=None, variables=''):
        """Run a container's start script. Return the commands that it ran."""
        project = (image or service).partition('-')[0]
        images = self._docker / project
        own = f'kolla_{project}_extend_start'
        output = self.host.run(f"""
            cd /usr/local/bin
            rm -f /etc/nova/nova.conf /etc/ironic/* /var/lib/kolla/*_files
            rm -rf /etc/kolla/defaults/*
            cp {images}/{project}-base/extend_start.sh kolla_extend_start
            cp {images}/{image or service}/extend_start.sh {own} || : >{own}
            bash {RECIPE}/image/install.sh {project}
            ln -s {OUTPUT}/{service} /var/lib/kolla/config_files
            ln -s {OUTPUT}/{shared or service} /var/lib/kolla/shared_files
            KOLLA_CONFIG_STRATEGY=COPY_ALWAYS KOLLA_BASE_DISTRO=debian \\
                {variables} bash {self._docker}/base/start.sh
            """)
        return [
            line.removeprefix('ran ').strip()
            for line in output.splitlines()
            if line.startswith('ran ')
        ]

    def _run(self, arguments):
        self.host.run(
            f'PATH={self._environment}/bin:$PATH ANSIBLE_PIPELINING=true '
            f'kolla-ansible {arguments} -i /opt/ansible/inventory/all-in-one'
        )

    def _install_recipe(self):
        self.host.run(f"""
            mkdir -p /etc/kolla /opt
            cp -r {self._share}/ansible /opt
            cp {self._share}/etc_examples/kolla/passwords.yml /etc/kolla
            {self._environment}/bin/kolla-genpwd
            sed -i '/^metadata_secret:/s/:.*/: {catalog.PASSWORD}/' \\
                /etc/kolla/passwords.yml
            cp -r {RECIPE}/config {RECIPE}/globals.d /etc/kolla
            cp {RECIPE}/playbooks/* /opt/ansible
            mkdir /etc/kolla/config/ironic
            touch /etc/kolla/config/ironic/ironic-agent.{{kernel,initramfs}}
            """)
        self.host.write('/etc/kolla/globals.yml', json.dumps(_GLOBALS))
        module = '/opt/ansible/library/kolla_container.py'
        self.host.write(
            module, self.host.read(module).replace('\n    main()', _RECORD)
        )
        # It is asked for Nova's hypervisors.
        self.host.write(
            '/opt/ansible/library/kolla_toolbox.py',
            '#!/bin/sh\n# WANT_JSON\necho \'{"resources": []}\'\n',
        )
        self.host.write(
            '/usr/local/bin/docker',
            '#!/bin/sh\necho "$*" >>/var/tmp/executed\necho Result: Success\n',
            755,
        )

    def _prepare_containers(self):
        self.host.write(
            '/usr/local/bin/ran', '#!/bin/sh\necho ran "${0##*/}" "$@"\n', 755
        )
        self.host.write(
            '/usr/local/bin/sudo',
            '#!/bin/sh\n[ "$1" != -E ] || shift\nexec "$@"\n',
            755,
        )
        self.host.run(f"""
            mkdir -p /var/lib/kolla/venv/bin /var/log/kolla /etc/kolla/defaults
            cp {throwaway.SCRIPTS}/../etc/nova/api-paste.ini /etc/nova
            echo upstream >/var/lib/kolla/venv/bin/ironic-api-wsgi
            cd /usr/local/bin
            install {self._docker}/base/set_configs.py kolla_set_configs
            for name in {_COMMANDS}; do ln -s ran $name; done
            for name in kolla_{{copy_cacerts,install_projects,httpd_setup}}; do
                printf '#!/bin/sh\\n' | install /dev/stdin $name
            done
            ln -sf /usr/local/bin/ran /usr/sbin/apache2
            """)
