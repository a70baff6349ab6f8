import logging
import math
import re

import fixtures
from nova import policy
from oslo_log import formatters

from tests.functional.nova_plugin import base

PATH = '/flavors/1/os-extra_specs'
GOOD = {'hw:numa_nodes': '1'}
UNKNOWN = {'hww:cpu_policy': 'dedicated'}
BAD = {'hw:cpu_policy': 'dedicatd'}
MISSPELT = {'hw:cpu_polcy': 'dedicated'}
CORRECTED = {'hw:maxphysaddr_mode': 'emulate', 'os:secure_boot': 'optional'}
VERSION_1_3 = {'X_Outfitter_API_Version': '1.3'}
VERSION_1_5 = {'X_Outfitter_API_Version': '1.5'}


class ExtraSpecsTestCase(base.NovaTestCase):
    def post(self, query, specs, **headers):
        body = {'extra_specs': specs}
        return self.request('POST', PATH + query, body, **headers)

    def stored(self):
        return self.request('GET', PATH).json()['extra_specs']

    def capture_log(self, level, logger='nova_plugin'):
        """Return a function that gives a logger's lines so far."""
        log = self.useFixture(
            fixtures.FakeLogger(
                logger,
                level,
                format='%(message)s',
                nuke_handlers=False,
                formatter=formatters.ContextFormatter,
            )
        )
        return lambda: log.output.splitlines()


class WithoutOutfitterTest(ExtraSpecsTestCase):
    PLUGINS = False

    def test_nova_stores_a_misspelt_namespace_in_strict_mode(self):
        self.post('?validation=strict', UNKNOWN)
        self.assertEqual(UNKNOWN, self.stored())


class ValidationTest(ExtraSpecsTestCase):
    def test_strict_names_every_problem_and_stores_nothing(self):
        for self.api.microversion in ('2.1', '2.100'):
            refusal = self.post('?validation=strict', GOOD | UNKNOWN | BAD)
            self.assertEqual(400, refusal.status_code)
            self.assertIn("Did you mean 'hw:cpu_policy'?", refusal.text)
            self.assertIn("Did you mean 'dedicated'?", refusal.text)
            self.assertEqual({}, self.stored())

    def test_permissive_refuses_bad_values_only(self):
        refusal = self.post('?validation=permissive', BAD)
        self.assertEqual(400, refusal.status_code)
        self.post('?validation=permissive', UNKNOWN)
        self.assertEqual(UNKNOWN, self.stored())

    def test_off_stores_anything_that_fits(self):
        too_long = self.post('?validation=off', {'key': 10**300})
        self.assertEqual(400, too_long.status_code)
        self.post('?validation=off', UNKNOWN | BAD)
        self.assertEqual(UNKNOWN | BAD, self.stored())

    def test_put_takes_the_parameter_too(self):
        for mode, status in (('strict', 400), ('off', 200)):
            path = f'{PATH}/hww:cpu_policy?validation={mode}'
            answer = self.request('PUT', path, UNKNOWN)
            self.assertEqual(status, answer.status_code)

    def test_any_other_mode_gets_400(self):
        for mode in ('', 'OFF', 'lax', '%ff', 'off&validation=strict'):
            refusal = self.post(f'?validation={mode}', GOOD)
            self.assertEqual(400, refusal.status_code, mode)

    def test_plugin_version_makes_strict_the_default(self):
        refusal = self.post('', UNKNOWN, X_Outfitter_API_Version='1.0')
        self.assertEqual(400, refusal.status_code)

    def test_request_that_asks_for_nothing_gets_novas_rules(self):
        self.post('', BAD)
        self.post('', UNKNOWN)
        self.assertEqual(UNKNOWN, self.stored())
        self.api.microversion = '2.85'
        self.post('', BAD)
        self.assertEqual(UNKNOWN | BAD, self.stored())

    def test_value_that_makes_novas_pattern_backtrack_gets_novas_answer(self):
        refusal = self.post('', {'hw:pmem': 'a' * 254 + '!'})
        self.assertIn('is not of the format', refusal.text)
        self.assertEqual(400, self.post('', CORRECTED).status_code)

    def test_default_decides_only_for_a_request_that_asks_for_nothing(self):
        self.flags(default_validation='permissive', group='outfitter')
        for self.api.microversion in ('2.61', '2.100'):
            for query, specs, status in (
                ('', BAD, 400),
                ('', MISSPELT, 400),
                ('', UNKNOWN | CORRECTED, 200),
                ('?validation=permissive', MISSPELT, 200),
                ('?validation=strict', UNKNOWN, 400),
                ('?validation=off', BAD, 200),
                ('?validation=default', GOOD, 400),
            ):
                answer = self.post(query, specs)
                self.assertEqual(status, answer.status_code, (query, specs))
        self.assertEqual(
            400, self.post('', UNKNOWN, **VERSION_1_3).status_code
        )

        self.flags(default_validation='strict', group='outfitter')
        self.assertEqual(400, self.post('', UNKNOWN).status_code)
        self.flags(extra_spec_prefixes=['hww:', 'hw:'], group='outfitter')
        self.assertEqual(200, self.post('', UNKNOWN | MISSPELT).status_code)
        self.assertEqual(400, self.post('', BAD).status_code)

    def test_warnings_are_logged_and_in_a_header_unless_it_is_off(self):
        deprecated = {'hide_hypervisor_id': 'true'}
        logged = self.capture_log(logging.WARNING)
        answer = self.post('?validation=off', UNKNOWN | deprecated)
        self.assertEqual(UNKNOWN | deprecated, self.stored())
        self.assertNotIn('Warning', answer.headers)
        self.assertEqual([], logged())

        answer = self.request(
            'PUT', f'{PATH}/hide_hypervisor_id?validation=strict', deprecated
        )
        self.assertEqual(deprecated, answer.json())
        self.assertEqual(
            '299 outfitter "hide_hypervisor_id: this key is deprecated. Use '
            "'hw:hide_hypervisor_id'.\"",
            answer.headers['Warning'],
        )
        (line,) = logged()
        self.assertIn('hide_hypervisor_id: this key is deprecated.', line)

        many = {f'site:{number}': '1' for number in range(256)}
        answer = self.post('?validation=permissive', many)
        self.assertRegex(answer.headers['Warning'], r'^.{,2200} more\."$')
        self.assertEqual(1 + len(many), len(logged()))
        self.assertIn('site:255', logged()[-1])
        too_many = self.post('?validation=permissive', many | GOOD)
        self.assertIn('At most 256', too_many.text)

    def test_value_that_nova_cannot_store_gets_400_in_every_mode(self):
        nested = []
        for _ in range(500):
            nested = [nested]
        for query in ('', '?validation=off', '?validation=permissive'):
            for value in ('\ud800', '\U0001f600', math.nan, math.inf, nested):
                specs = {'site:key': value}
                for answer in (
                    self.post(query, specs),
                    self.request('PUT', f'{PATH}/site:key{query}', specs),
                ):
                    self.assertEqual(400, answer.status_code, answer.text)
        self.assertEqual({}, self.stored())

    def test_each_refusal_has_its_code_from_version_1_5(self):
        many = {f'site:{number}': '1' for number in range(257)}
        unstorable = {'site:key': '\U0001f600'}
        for query, specs, code in (
            ('', UNKNOWN, 'extra_spec.unknown_key'),
            ('', UNKNOWN | BAD, 'extra_spec.invalid_value'),
            ('', BAD | unstorable, 'extra_spec.unstorable'),
            ('?validation=off', unstorable, 'extra_spec.unstorable'),
            ('', many, 'extra_spec.too_many'),
            ('?validation=lax', GOOD, 'validation.invalid_mode'),
            ('', {'site:key': math.nan}, 'body.malformed'),
            ('', {'a/b': '1'}, 'request.invalid'),
        ):
            fault = self.post(query, specs, **VERSION_1_5).json()
            self.assertEqual(f'outfitter.{code}', fault['error_code'])
            self.assertEqual(400, fault['badRequest']['code'])
        fault = self.post('', UNKNOWN, **VERSION_1_3).json()
        self.assertEqual(['badRequest'], list(fault))


class DebugLogTest(ExtraSpecsTestCase):
    def logged_for(self, query, specs, **headers):
        """Return a write's messages, and check that each has its id."""
        logged = self.capture_log(logging.DEBUG)
        # Nova's fixture gives the context another id than the response has.
        by_nova = self.capture_log(logging.DEBUG, 'nova.api.openstack.wsgi')
        self.post(query, specs, **headers)
        (request_id,) = re.findall(r'req-[0-9a-f-]{36}', by_nova()[0])
        for line in logged():
            self.assertIn(request_id, line)
        return [line.partition('] ')[2] for line in logged()]

    def test_log_says_which_mode_a_request_got_and_why(self):
        for default, query, headers, expected in (
            ('stock', '?validation=off', {}, 'off, as the request has val'),
            ('stock', '', VERSION_1_3, 'strict, as the request has an Outf'),
            ('permissive', '', {}, 'permissive, from default_validation'),
            ('stock', '', {}, 'Nova validates at compute microversion 2.100'),
        ):
            self.flags(default_validation=default, group='outfitter')
            self.assertIn(expected, self.logged_for(query, GOOD, **headers)[0])

    def test_log_names_each_keys_definition_and_has_no_value(self):
        self.flags(extra_spec_prefixes=['site:'], group='outfitter')
        keys = ('hw:numa_mem.0', 'capabilities:rack', 'site:token', 'other')
        messages = self.logged_for(
            '?validation=strict', dict.fromkeys(keys, 'hunter2')
        )
        expected = [
            'Extra spec validation is strict, as the request has '
            'validation=strict.',
            "The extra spec 'hw:numa_mem.0' is checked by the definition "
            'hw:numa_mem.{num} from nova. Findings: bad_value (error).',
            "The extra spec 'capabilities:rack' is checked by the definition "
            'capabilities:{name} from outfitter. Findings: none.',
            "The extra spec 'site:token' is not checked, as it is in "
            'extra_spec_prefixes. Findings: none.',
            "The extra spec 'other' has no definition. Findings: unknown_key "
            '(error).',
        ]
        for start, message in zip(expected, messages, strict=True):
            self.assertTrue(message.startswith(start), message)
            self.assertNotIn('hunter2', message)


class RoutesTest(ExtraSpecsTestCase):
    def check(self, specs, query='', status=200, **sizes):
        body = {'flavors': [{'extra_specs': specs, **sizes}]}
        answer = self.request(
            'POST', f'/flavor-checks{query}', body, **VERSION_1_3
        )
        self.assertEqual(status, answer.status_code, answer.text)
        flavors = answer.json().get('flavors')
        return flavors and [
            (finding['key'], finding['severity'])
            for finding in flavors[0]['findings']
        ]

    def test_definitions_are_listed_and_found_by_name_or_key(self):
        def get(path):
            return self.request('GET', f'/extra-specs{path}', **VERSION_1_3)

        listed = {spec['name']: spec for spec in get('').json()['extra_specs']}
        shown = listed['hw:numa_cpus.{num}']
        for name in ('hw:numa_cpus.1', 'hw:numa_cpus.%7Bnum%7D'):
            self.assertEqual({'extra_spec': shown}, get(f'/{name}').json())
        self.assertEqual(
            (['libvirt'], ['hw:numa_nodes', 'hw:numa_mem.{num}'], 'nova'),
            (shown['drivers'], shown['requires'], shown['source']),
        )
        old = listed['hide_hypervisor_id']
        self.assertEqual(
            ('deprecated', 'hw:hide_hypervisor_id', 'boolean'),
            (old['status'], old['replacement'], old['value']['type']),
        )
        missing = get('/hw:cpu_polcy')
        self.assertEqual(404, missing.status_code)
        self.assertIn("Did you mean 'hw:cpu_policy'?", missing.text)
        self.assertEqual(404, self.request('GET', '/extra-specs').status_code)

    def test_check_follows_the_mode_and_its_advice_refuses_no_write(self):
        uneven = {'hw:numa_nodes': 2}
        specs = UNKNOWN | uneven
        sizes = {'vcpus': 1, 'ram': 512}
        advice = ('hw:numa_nodes', 'advice')
        for query, expected in {
            '': [('hww:cpu_policy', 'error'), advice],
            '?validation=permissive': [('hww:cpu_policy', 'warning'), advice],
            '?validation=default': [('hww:cpu_policy', 'warning'), advice],
            '?validation=off': [],
        }.items():
            self.assertEqual(expected, self.check(specs, query, **sizes))
        self.assertEqual([], self.check(uneven))
        self.assertEqual({}, self.stored())
        self.assertEqual(
            200, self.post('?validation=strict', uneven).status_code
        )

        for self.api.microversion, severity in (
            ('2.85', 'warning'),
            ('2.86', 'error'),
        ):
            self.assertEqual(
                [('hw:cpu_policy', severity)],
                self.check(BAD, '?validation=default'),
            )
        self.assertEqual(
            [('a/b', 'error'), ('c', 'error')],
            self.check({'a/b': '', 'c': 'x' * 256}, '?validation=off'),
        )
        for bad in ({'vcpus': 0}, {'ram': 2**40}, {'colour': 1}):
            self.check(GOOD, status=400, **bad)
        self.check({'a': None}, status=400)

    def test_refusals_have_their_codes(self):
        for method, path, body, code in (
            ('GET', '/extra-specs/hw:x', None, 'extra_spec.not_found'),
            ('POST', '/flavor-checks', {'flavors': [{}]}, 'request.invalid'),
            (
                'POST',
                '/flavor-checks?validation=lax',
                {'flavors': []},
                'validation.invalid_mode',
            ),
        ):
            fault = self.request(method, path, body, **VERSION_1_5).json()
            self.assertEqual(f'outfitter.{code}', fault['error_code'])

    def test_size_that_is_no_whole_number_in_range_gets_400(self):
        for size in (10**31, 10**400, 1e308, math.nan, 1.5, -1, '2', True):
            self.check(GOOD, status=400, vcpus=size, ram=512)
            self.check(GOOD, status=400, vcpus=2, ram=size)

    def test_odd_key_is_a_finding_of_its_flavor(self):
        for key in ('', 'hw:\x00', 'resources:\n', 'trait:é', 'hw:' * 9999):
            findings = self.check({key: '1'}, vcpus=2, ram=512)
            self.assertEqual([(key, 'error')], findings)

    def test_advice_is_true_of_a_real_boot(self):
        self.start_compute()
        for specs, sizes in (
            ({'hw:numa_nodes': '2'}, (3, 512)),
            ({'hw:cpu_thread_policy': 'isolate'}, (2, 512)),
            ({'trait1:HW_CPU_X86_AVX': 'forbidden'}, (2, 512)),
            ({'resources1:VCPU': '1', 'resources2:DISK_GB': '1'}, (1, 512)),
            ({'hw:cpu_max_sockets': '2', 'hw:numa_nodes': '2'}, (2, 512)),
        ):
            vcpus, ram = sizes
            advice = self.check(specs, vcpus=vcpus, ram=ram)
            flavor = self._create_flavor(
                vcpu=vcpus, memory_mb=ram, extra_spec=specs
            )
            body = self._build_server(flavor_id=flavor, networks='none')
            answer = self.request('POST', '/servers', {'server': body})
            if answer.status_code == 202:
                self._wait_for_state_change(
                    answer.json()['server'], 'ERROR' if advice else 'ACTIVE'
                )
            else:
                self.assertEqual((400, 1), (answer.status_code, len(advice)))
        self.assertEqual([], advice)

    def test_member_reads_definitions_and_checks_nothing(self):
        self.flags(enforce_new_defaults=True, group='oslo_policy')
        policy.reset()
        for method, path, body, status in (
            ('GET', '/extra-specs/hw:pmu', None, 200),
            ('POST', '/flavor-checks', {'flavors': []}, 403),
        ):
            answer = self.request(
                method, path, body, self.api_fixture.api, **VERSION_1_3
            )
            self.assertEqual(status, answer.status_code)
