"""``outfitter-flavor-lint``, with no cloud and no configuration."""

import contextlib
import io
import json
import pathlib
import tempfile
import textwrap
import unittest

from nova_plugin.extra_specs import lint
from tests import helpers

FLAVOR = '- name: a\n  ram: 4096\n  vcpus: 4\n  extra_specs:\n'


class LintTest(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(contextlib.chdir(folder))

    def lint(self, text, *options):
        pathlib.Path('f.yaml').write_text(textwrap.dedent(text))
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = lint.main([*options, 'f.yaml'])
        return status, output.getvalue()

    def test_command_prints_findings_and_a_count_and_nothing_else(self):
        pathlib.Path('f.yaml').write_text(
            f'{FLAVOR}    resources:GPUS: 1\n    hw:cpu_policy: dedicatd\n'
        )
        result = helpers.attempt('outfitter-flavor-lint', 'absent', 'f.yaml')
        self.assertEqual((1, ''), (result.returncode, result.stderr))
        self.assertRegex(
            result.stdout,
            r'^absent:1: error: No such file or directory.\n'
            r'f.yaml:5: error: a: resources:GPUS: this is not a known .*\n'
            r"f.yaml:6: error: a: hw:cpu_policy: .* mean 'dedicated'\?\n"
            r'1 flavor checked.\n$',
        )

    def test_exit_status_follows_the_level(self):
        levels = {
            'error': 'hw:pmu: maybe',
            'unbootable': 'hw:numa_nodes: 3',
            'warning': 'hide_hypervisor_id: true',
            'advice': 'hw:numa_mem.1: 4096',
            'unchecked': 'hw:pmu: "{{ pmu }}"',
        }
        for rank, spec in enumerate(levels.values()):
            text = f'{FLAVOR}    {spec}'
            self.assertEqual(rank < 2, self.lint(text)[0], spec)
            self.assertEqual(0, self.lint(text, '--fail-on=never')[0])
            for limit, level in enumerate(levels):
                status, _ = self.lint(text, f'--fail-on={level}')
                self.assertEqual(rank <= limit, status, (spec, level))
        self.assertEqual(1, self.lint('a: [', '--fail-on=never')[0])

    def test_hook_passes_over_a_file_that_is_about_something_else(self):
        self.assertEqual(1, self.lint('dependencies: []')[0])
        self.assertEqual(
            (0, '0 flavors checked.\n'),
            self.lint('dependencies: []', '--skip-other-files'),
        )

    def test_what_only_the_cloud_knows_is_no_fault(self):
        text = f'{FLAVOR}    pci_passthrough:alias: gpu:1\n    site:rack: a'
        self.assertEqual(1, self.lint(text)[0])
        self.assertEqual(
            (0, '1 flavor checked.\n'), self.lint(text, '--prefix=a:, site:')
        )

    def test_json_has_each_finding_with_its_line(self):
        status, output = self.lint(
            """\
            properties:
              hw:numa_nodes: 2
            family:
              even: {vcpus: 2, ram: 512}
              odd: {vcpus: 1, ram: 512}
            """,
            '--format=json',
        )
        result = json.loads(output)
        (finding,) = result['findings']
        self.assertEqual((1, 2), (status, result['checked']))
        expected = {'line': 2, 'flavor': 'odd', 'severity': 'advice'}
        self.assertEqual(finding, finding | expected | {'unbootable': True})

    def test_specs_that_may_be_only_some_are_not_called_unbootable(self):
        threads = 'hw:cpu_thread_policy: isolate'
        for text in (
            f'{FLAVOR}    {threads}\n    <<: "{{{{ pinned }}}}"',
            f'extra_specs:\n  isolated: {{{threads}}}',
        ):
            self.assertEqual(0, self.lint(text, '--fail-on=advice')[0], text)

    def test_a_flavors_name_cannot_act_on_a_terminal(self):
        _, output = self.lint('{name: "a\\e[2J\\nb", extra_specs: {x: 1}}')
        self.assertIn(r'error: a\x1b[2J\nb: x: ', output)
