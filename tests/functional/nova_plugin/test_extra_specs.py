from tests.functional.nova_plugin import base

PATH = '/flavors/1/os-extra_specs'
GOOD = {'hw:numa_nodes': '1'}
UNKNOWN = {'hww:cpu_policy': 'dedicated'}
BAD = {'hw:cpu_policy': 'dedicatd'}


class ExtraSpecsTestCase(base.NovaTestCase):
    def post(self, query, specs, **headers):
        body = {'extra_specs': specs}
        return self.request('POST', PATH + query, body, **headers)

    def stored(self):
        return self.request('GET', PATH).json()['extra_specs']


class StockTest(ExtraSpecsTestCase):
    PLUGINS = False

    def test_stock_stores_a_misspelt_namespace_in_strict_mode(self):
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
        self.post('?validation=permissive', BAD)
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

    def test_request_that_asks_for_nothing_gets_stocks_rules(self):
        self.post('', BAD)
        self.post('', UNKNOWN)
        self.assertEqual(UNKNOWN, self.stored())
        self.api.microversion = '2.85'
        self.post('', BAD)
        self.assertEqual(UNKNOWN | BAD, self.stored())
