import difflib
import pathlib
import re
import tempfile
import unittest

from cloud_sandbox import compat
from cloud_sandbox import config
from cloud_sandbox import probes
import tests

SNIPPETS = sorted((config.TEMPLATES / 'plugins').iterdir())
CLEANER = ['device-cleaner'] * compat.has_one_time_use()


def rendered(stock):
    with tempfile.TemporaryDirectory() as name:
        config.Renderer(stock).write_all(pathlib.Path(name))
        return {
            str(path.relative_to(name)): path.read_text().splitlines()
            for path in pathlib.Path(name).rglob('*')
            if path.is_file()
        }


def is_setting(line):
    return bool(re.match(r'[\w.]+ = ', line))


class ConfigTest(unittest.TestCase):
    def test_plugins_are_enabled_by_the_snippets_and_the_command_alone(self):
        without, enabled = rendered(stock=True), rendered(stock=False)
        added = {
            name: {
                line[1:]
                for line in difflib.unified_diff(without[name], enabled[name])
                if line[0] == '+' and is_setting(line[1:])
            }
            for name in enabled
        }
        # These are for tempest, and for cleaning the simulated devices.
        del added['tempest/tempest.conf'], added['nova/nova-compute-pci.conf']
        commands = ''.join(added.pop('system/supervisord.conf'))
        self.assertEqual(
            {
                line
                for snippet in SNIPPETS
                for line in snippet.read_text().splitlines()
                if is_setting(line)
            },
            set().union(*added.values()),
        )
        self.assertCountEqual(
            [*['nova-compute'] * 3, *CLEANER],
            re.findall(r'outfitter-(\S+) --config-file', commands),
        )

    def test_manual_shows_every_snippet(self):
        pages = (tests.ROOT / 'doc/source').rglob('*.rst')
        shown = re.findall(
            r'literalinclude:: \S+/templates/plugins/(\S+)',
            ''.join(page.read_text() for page in pages),
        )
        self.assertEqual({snippet.name for snippet in SNIPPETS}, set(shown))

    def test_cloud_without_outfitter_loads_no_plugin(self):
        lines = [
            line for text in rendered(stock=True).values() for line in text
        ]
        self.assertIn('extensions = dhcp,metadata_path', lines)
        self.assertEqual(
            [],
            [
                line
                for line in lines
                if re.search(r'[=:,] ?outfitter[-.#]?', line)
            ],
        )

    def test_every_service_has_a_probe(self):
        text = config.Renderer(stock=False).render('system/supervisord.conf')
        programs = re.findall(r'^\[program:(.+)\]$', text, re.MULTILINE)
        self.assertEqual({*programs, 'device-cleaner'}, set(probes.PROBES))
