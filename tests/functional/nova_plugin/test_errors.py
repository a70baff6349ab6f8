"""What every route of ours answers to a request that it cannot serve."""

import json

from tests.functional.nova_plugin import base

SERVER = '00000000-0000-4000-8000-000000000000'
ROUTES_WITH_A_BODY = (
    ('POST', '/flavor-checks'),
    ('POST', '/flavors/1/os-extra_specs'),
    ('PUT', f'/servers/{SERVER}/devices/{SERVER}'),
    ('POST', '/otu-devices/compute1/0000:81:00.0/release'),
    ('POST', '/otu-devices/compute1/clean-new'),
)


class ErrorTest(base.NovaTestCase):
    def send(
        self, method, path, body=None, version='1.5', client=None, headers=None
    ):
        return (client or self.api).api_request(
            path,
            method=method,
            body=body,
            headers={'X-Outfitter-API-Version': version, **(headers or {})},
        )

    def assert_refused(self, answer, status, code, words=''):
        self.assertEqual(
            (status, code),
            (answer.status_code, answer.json().get('error_code')),
            answer.text,
        )
        self.assertIn(words, answer.text)

    def test_body_that_is_malformed_or_beyond_a_limit_gets_400(self):
        for body, words in (
            (b'{"device": {"tag": %s}}' % (b'[' * 950 + b']' * 950), 'nested'),
            (b'[' * 50_000, 'nested'),
            (b'{"flavors": %s}' % (b'9' * 100_000), 'digits'),
            (b'{"flavors": NaN}', 'NaN'),
            (b'{"reason": "\\ud800"}', 'surrogate'),
            (b'{"reason": "\xff"}', 'UTF-8'),
            (b'{"reason": ', 'not JSON'),
        ):
            for method, path in ROUTES_WITH_A_BODY:
                self.assert_refused(
                    self.send(method, path, body),
                    400,
                    'outfitter.body.malformed',
                    words,
                )

    def test_body_of_another_media_type_gets_415(self):
        for method, path in ROUTES_WITH_A_BODY:
            answer = self.send(
                method, path, b'<a/>', headers={'Content-Type': 'text/xml'}
            )
            self.assert_refused(
                answer, 415, 'outfitter.body.unsupported_media_type'
            )

    def test_refused_body_is_answered_with_novas_microversion(self):
        answer = self.send('POST', '/flavors/1/os-extra_specs', b'[')
        self.assertEqual(
            (400, f'compute {self.microversion}'),
            (answer.status_code, answer.headers.get('OpenStack-API-Version')),
        )

    def test_body_is_ignored_where_nova_ignores_it(self):
        for body in (b'unused', b'\xff'):
            for path in ('/flavors/1/os-extra_specs', '/outfitter'):
                self.assertEqual(200, self.send('GET', path, body).status_code)

    def test_url_that_is_not_text_gets_400(self):
        for path, words in (
            ('/otu-devices?host=%FF', 'UTF-8'),
            ('/otu-devices?%FF=a', 'UTF-8'),
            ('/otu-devices/%FF/a', ''),
            ('/otu-devices/a%00/a', 'control character'),
            ('/extra-specs/a%1B', 'control character'),
        ):
            self.assert_refused(
                self.send('GET', path), 400, 'outfitter.request.invalid', words
            )

    def test_refusal_by_nova_gets_the_code_of_its_status(self):
        self.assert_refused(
            self.send('POST', '/flavor-checks', json.dumps({'flavors': 1})),
            400,
            'outfitter.request.invalid',
            'badRequest',
        )
        self.assert_refused(
            self.send(
                'GET', '/otu-devices', client=self.api_fixture.other_api
            ),
            403,
            'outfitter.request.forbidden',
        )
        self.assert_refused(
            self.send('DELETE', '/otu-devices'),
            404,
            'outfitter.resource.not_found',
        )

    def test_refused_version_has_a_code(self):
        for version, status, code in (
            ('9.9', 406, 'outfitter.version.unsupported'),
            ('one', 400, 'outfitter.version.malformed'),
        ):
            self.assert_refused(
                self.send('GET', '/outfitter', version=version), status, code
            )

    def test_earlier_version_gets_novas_fault_alone(self):
        answer = self.send('POST', '/flavor-checks', b'[', version='1.4')
        self.assertEqual(['badRequest'], list(answer.json()))
