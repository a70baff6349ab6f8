"""The WSGI module, loaded as a WSGI server would load it."""

import pathlib
import sys
import tempfile
import unittest

from tests import helpers

SETTINGS = """
[DEFAULT]
auth_strategy = noauth
rpc_transport = json-rpc
[database]
connection = sqlite:///{folder}/ironic.sqlite
"""
SERVER = """
from ironic_plugin.wsgi import application
import os, webob
response = webob.Request.blank('/v1/outfitter').get_response(application)
print(response.status, response.text, flush=True)
os._exit(0)
"""


class WsgiTest(unittest.TestCase):
    def test_api_has_the_plugin_or_does_not_start(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        file = pathlib.Path(folder, '.ironic/ironic.conf')
        file.parent.mkdir()
        file.write_text(SETTINGS.format(folder=folder))
        at_home = ('env', f'HOME={folder}')
        server = (*at_home, sys.executable, '-c', SERVER)
        helpers.run(*at_home, 'ironic-dbsync', 'create_schema')
        helpers.run(*at_home, 'outfitter-ironic-dbsync', 'upgrade')

        refusal = helpers.attempt(*server, timeout=120)
        with file.open('a') as settings:
            settings.write('[api]\nmiddleware = outfitter\n')
        answer = helpers.run(*server, timeout=120)

        self.assertEqual(1, refusal.returncode)
        self.assertIn(
            'Add outfitter to [api] middleware',
            refusal.stdout + refusal.stderr,
        )
        self.assertRegex(answer, '200 OK .*max_version')
