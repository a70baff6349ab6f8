"""https from the proxy to Nova."""

import pathlib
import ssl

import trustme

from tests.system.neutron_ovs_ext import base

NAME = 'nova.lab.test'


class TlsTest(base.HostTestCase):
    def setUp(self):
        # Each test starts the agent with its own settings.
        self.network = self.new_network()
        hosts = pathlib.Path('/etc/hosts')
        self.addCleanup(hosts.write_text, text := hosts.read_text())
        hosts.write_text(f'{text}{self.host.peer} {NAME}\n')
        self.authority = trustme.CA()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert(NAME).configure_cert(self.tls)
        self.nova = self.enterContext(
            base.relay.Relay(self.host.peer, self.tls)
        )
        self.guest = self.plug(self.new_port())

    def save(self, name, pem):
        # As an editor on Windows saves it.
        text = pem.bytes().decode().strip().replace('\n', '\r\n')
        (self.host.folder / name).write_text(text, 'utf-8-sig')
        return self.host.folder / name

    def use(self, **options):
        self.start_agent(
            METADATA={
                'auth_ca_cert': self.save('ca.pem', self.authority.cert_pem),
                'nova_metadata_host': NAME,
                'nova_metadata_port': self.nova.server_port,
                'nova_metadata_protocol': 'https',
                **options,
            }
        )
        self.await_active(self.guest.port)

    def test_both_ends_are_verified_and_the_connection_is_reused(self):
        self.authority.configure_trust(self.tls)
        self.tls.verify_mode = ssl.CERT_REQUIRED
        client = self.authority.issue_cert('agent.lab.test')

        self.use(
            nova_client_cert=self.save('agent.crt', client.cert_chain_pems[0]),
            nova_client_priv_key=self.save(
                'agent.key', client.private_key_pem
            ),
        )

        for _ in range(20):
            self.assert_served(self.guest)
        self.assertLess(
            len({request.peer for request in self.nova.requests}), 5
        )

    def test_nothing_is_sent_to_a_server_with_the_wrong_certificate(self):
        self.use()
        for certificate in (
            self.authority.issue_cert('other.lab.test'),
            trustme.CA().issue_cert(NAME),
        ):
            certificate.configure_cert(self.tls)
            self.assertEqual(503, base.told(self.guest))
        self.assertEqual([], self.nova.requests)

        self.authority.issue_cert(NAME).configure_cert(self.tls)
        self.assert_served(self.guest)

    def test_insecure_takes_any_certificate(self):
        trustme.CA().issue_cert('other.lab.test').configure_cert(self.tls)
        self.use(nova_metadata_insecure=True)
        self.assert_served(self.guest)
