from ironic.tests.unit.api import base

HEADER = 'X-Outfitter-API-Version'


class VersionsTest(base.BaseApiTest):
    def _make_app(self):
        self.config(middleware=['outfitter'], group='api')
        return super()._make_app()

    def get(self, version):
        return self.app.get(
            '/v1/outfitter', headers={HEADER: version}, expect_errors=True
        )

    def test_range_is_shown_and_the_version_echoed(self):
        response = self.get('latest')
        self.assertEqual(
            {'outfitter': {'min_version': '1.0', 'max_version': '1.3'}},
            response.json,
        )
        self.assertEqual('1.3', response.headers[HEADER])

    def test_unknown_version_gets_406(self):
        self.assertEqual(406, self.get('9.9').status_int)
