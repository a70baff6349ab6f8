import importlib
import pathlib
import sys
import tempfile
import textwrap
import unittest
from unittest import mock
import uuid

from oslo_config import cfg
from oslo_config import fixture

from outfitter import options
from outfitter import releases
from outfitter import upstream
from outfitter.differences import repeats


class ContractTestCase(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(
            self.enterContext(tempfile.TemporaryDirectory())
        )
        self.enterContext(
            mock.patch.object(sys, 'path', [str(self.folder), *sys.path])
        )

    def module(self, text):
        name = f'module_{uuid.uuid4().hex}'
        (self.folder / f'{name}.py').write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return name

    def problems(self, **fields):
        return upstream.Contract('packaging', **fields).problems()


class DifferencesTest(ContractTestCase):
    def test_service_that_matches_has_no_problem(self):
        names = {
            'shlex:quote': 's [safe]',
            'shlex:shlex.get_token': None,
            'shlex:shlex().instream': None,
        }
        self.assertEqual([], self.problems(names=names))

    def test_absent_service_is_refused(self):
        contract = upstream.Contract('no-such-service')
        self.assertEqual(['it is not installed'], contract.problems())

    def test_every_private_name_that_differs_is_named(self):
        names = {
            'shlex:quote': 'text safe',
            'shlex:gone': None,
            'shlex:shlex().gone': None,
            'no_such_module:name': None,
        }
        self.assertEqual(
            [
                'shlex:quote takes (s), not (text, safe)',
                'shlex:gone is missing',
                'shlex:shlex().gone is missing',
                'no_such_module:name is missing',
            ],
            self.problems(names=names),
        )

    def test_imports_attributes_and_calls_are_found_in_the_source(self):
        service = self.module('def attach(volume): pass')
        plugin = self.module(
            f"""
            import {service} as service

            def later():
                from {service} import moved
                service.attach(1)
                service.attach(1, wait=True)
                service.added = service.decorator
            """
        )
        self.assertEqual(
            [
                f'{service}.moved is missing',
                f'{service}.attach cannot be called as Outfitter calls it '
                f"(got an unexpected keyword argument 'wait')",
                f'{service}.decorator is missing',
            ],
            self.problems(modules=[plugin]),
        )

    def test_options_are_found_in_the_source_or_are_listed(self):
        self.enterContext(fixture.Config()).register_opt(
            cfg.StrOpt('kept'), 'contract'
        )
        plugin = self.module('CONF.contract.kept, CONF.contract.gone')
        self.assertEqual(
            [
                'the option contract.gone is missing',
                'the option other.name is missing',
            ],
            self.problems(
                modules=[plugin], options=['contract.kept', 'other.name']
            ),
        )

    def test_hook_that_is_defined_and_never_called_is_noticed(self):
        service = self.module(
            """
            class Agent:
                def loop(self):
                    self.port()
                    getattr(self, 'by_name')()

                def restart(self):
                    pass
            """
        )
        hooks = {
            f'{service}:Agent': 'port by_name restart',
            f'{service}:Agent.restart': 'port',
        }
        self.assertEqual(
            [
                f'{service}:Agent never calls restart',
                f'{service}:Agent.restart never calls port',
            ],
            self.problems(hooks=hooks),
        )

    def test_repeated_function_changes_with_its_code_and_not_its_words(self):
        reviewed = repeats.fingerprint(
            self.module('def f(a): return a + 1') + ':f'
        )
        reworded = self.module('def f(a):\n "Add."\n return (a+1)  # One.')
        changed = self.module('def f(a): return a + 2')
        names = (f'{reworded}:f', f'{changed}:f', f'{changed}:g')
        contract = upstream.Contract(
            'packaging', repeats=dict.fromkeys(names, reviewed)
        )
        first, second = contract.changes()
        self.assertIn(f'{changed}:f has changed', first)
        self.assertEqual(f'{changed}:g is missing', second)
        self.assertEqual([], contract.problems())


class ReleaseTest(unittest.TestCase):
    def check(self, version, allowed=False, **fields):
        with (
            fixture.Config() as config,
            mock.patch.object(
                releases, 'installed_version', return_value=version
            ),
        ):
            config.register_opt(options.ALLOW_UNKNOWN_RELEASE, options.GROUP)
            config.config(allow_unknown_release=allowed, group='outfitter')
            upstream.Contract('ironic', **fields).check()

    def test_each_supported_release_starts_without_a_warning(self):
        for version in ('29.0.1', '32.1.0', '35.0.1.dev12', '39.0.0'):
            with self.assertNoLogs(upstream.LOG):
                self.check(version)

    def test_older_intermediate_and_later_releases_are_refused(self):
        for version in ('26.1.0', '33.0.0', '40.0.0'):
            with self.assertRaisesRegex(
                upstream.UnsupportedService,
                f'{version}. It supports ironic 29, 32, 35 or 39.*'
                f'allow_unknown_release',
            ):
                self.check(version)

    def test_unknown_release_is_tried_only_if_its_contract_holds(self):
        with self.assertLogs(upstream.LOG, 'WARNING'):
            self.check('40.0.0', allowed=True)
        with self.assertRaisesRegex(upstream.UnsupportedService, 'gone'):
            self.check('40.0.0', allowed=True, names={'shlex:gone': None})
