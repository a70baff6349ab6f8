"""An agent that is not root, as packages run it."""

import pathlib
import shutil
import tempfile

import psutil

from cloud_sandbox.lab import hosts
from tests.system.neutron_ovs_ext import base

USER = 'daemon'
PRIVSEP_SECTIONS = (
    'privsep',
    'privsep_conntrack',
    'privsep_link',
    'privsep_namespace',
    'privsep_ovs_vsctl',
)
# The capability only lets it through root's folders, to the checkout.
AS_USER = (
    *('setpriv', f'--reuid={USER}', f'--regid={USER}', '--clear-groups'),
    *('--inh-caps=+dac_read_search', '--ambient-caps=+dac_read_search'),
)


class UnprivilegedTest(base.HostTestCase):
    @classmethod
    def start_agent(cls):
        # This replaces sudo. Only that user, in this sandbox, can reach it.
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(dir='/run'))
        shutil.chown(folder, USER)
        helper = pathlib.Path(shutil.copy(shutil.which('setpriv'), folder))
        helper.chmod(0o4755)
        sudo = f'{helper} --reuid=0 --regid=0 --clear-groups'
        privsep = f'{sudo} {shutil.which("privsep-helper")}'
        cls.host.run('chown', USER, cls.host.state, cls.host.state / 'db.sock')
        cls.host.start_agent(
            cls.settings(
                agent={'root_helper': sudo},
                oslo_concurrency={'lock_path': folder},
                **{
                    section: {'helper_command': privsep}
                    for section in PRIVSEP_SECTIONS
                },
            ),
            by=AS_USER,
        )
        cls.has_default_settings = True

    def test_proxy_runs_as_the_agents_user_and_is_reloaded_without_a_gap(self):
        guest = self.boot()

        with self.undisturbed(guest):
            self.start_agent()
            self.boot(1)

        for pid in (self.proxy_pid(), int(self.host.pids[hosts.AGENT])):
            self.assertEqual(USER, psutil.Process(pid).username())
