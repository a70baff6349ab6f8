"""Lifecycle operations, restarts, Placement faults and crashes, at random.

A crash is simulated. From a chosen write on, every write of ours to the
ledger or to Placement fails, and then the process starts again.
"""

import contextlib
import itertools
import random
from unittest import mock

from nova.tests.functional.api import client

from nova_plugin.one_time_use import ledger
from nova_plugin.one_time_use import placement
from tests.functional.nova_plugin import otu


class Crash(Exception):
    pass


class FaultsTestCase(otu.OtuTestCase):
    @contextlib.contextmanager
    def crashing(self, writes):
        """Allow so many writes. Yield a list, of those that were refused."""
        counter, refused = itertools.count(), []
        save = ledger.Ledger.save

        def write(call):
            if next(counter) >= writes:
                refused.append(call)
                raise Crash
            return call()

        def saving(*args, **kwargs):
            return write(lambda: save(*args, **kwargs))

        with (
            mock.patch.object(ledger.Ledger, 'save', saving),
            self.placement_calls(
                lambda method, _, call: (
                    write(call) if method == 'put' else call()
                )
            ),
            contextlib.suppress(Crash),
        ):
            yield refused

    def restart_all(self):
        for host in list(self.computes):
            self.restart(host)


class EveryWriteTest(FaultsTestCase):
    def test_crash_before_each_write_of_a_cycle_loses_nothing(self):
        self.start(count=1)
        for writes in itertools.count():
            with self.crashing(writes) as refused:
                self.delete(self.try_boot())
                self.clean()
            if not refused:
                break
            self.restart()
            self.try_boot()
            self.assert_nothing_leaked_or_stranded()
        # In use, burn, dirty, confirmed, cleaning, cleaned, zero, available.
        self.assertEqual(8, writes)


class MissedAuditTest(FaultsTestCase):
    def test_provider_that_the_ledger_missed_fails_no_claim(self):
        self.start(count=1)
        (device,) = self.ledger('compute1').devices()
        # This is left by a start whose audit could not reach Placement.
        self.ledger('compute1').save(device.having(provider=None))

        self.delete(self.boot())

        self.assertEqual(['dirty'], list(self.states().values()))
        self.assert_nothing_leaked_or_stranded()


class Walk:
    """Steps that are chosen by a seed. The scheduler adds its own chance."""

    STEPS = 45

    def test_no_sequence_of_operations_and_faults_leaks_or_strands(self):
        self.random = random.Random(self.SEED)
        self.flavors = itertools.cycle(
            [self.flavor_for('nvme:1'), self.flavor_for('nvme:1')]
        )
        self.start(serials=True)
        self.start('compute2', serials=True)
        operations = [
            *[self.try_boot, self.clean, self.on_a_server] * 3,
            *(self.on_a_server, self.audit, self.poll, self.restart_all),
            *(self.lose_a_reservation, self.lose_the_providers),
            self.clean_as_an_operator,
        ]
        faults = [*[contextlib.nullcontext] * 3, self.crash, self.outage]
        for _ in range(self.STEPS):
            operation = self.random.choice(operations)
            self.fault = self.random.choice(faults)
            with self.fault():
                operation()
            self.assertEqual([], self.observer.leaks)
            self.assert_dirt_is_known()
        self.assertTrue(self.eraser.calls)

        self.restart_all()
        # Three interruptions quarantine a device, as they should.
        for host in self.computes:
            for device in self.ledger(host).devices():
                if device.state == 'quarantined':
                    self.assertIn('Clean 3 of 3', device.reason)
                    path = f'/{host}/{device.address}/clean'
                    self.otu('POST', path, status=202)
        self.assert_nothing_leaked_or_stranded()

    def assert_dirt_is_known(self):
        for host in self.computes:
            for device in self.ledger(host).devices():
                if device.address in self.observer.dirt:
                    self.assertNotIn(device.state, ('available', 'returning'))

    @contextlib.contextmanager
    def crash(self):
        with self.crashing(self.random.randrange(4)) as refused:
            yield
        if refused:
            self.restart_all()

    @contextlib.contextmanager
    def outage(self):
        """Some requests are lost, and some answers."""
        dice = random.Random(self.random.random())

        def flaky(method, url, call):
            fate = dice.randrange(5)
            answer = call() if fate else None
            if fate < 2:
                raise placement.PlacementError('Placement is down.')
            return answer

        with (
            self.placement_calls(flaky),
            contextlib.suppress(placement.PlacementError),
        ):
            yield

    def on_a_server(self):
        servers = self.api.get_servers()
        if not servers:
            return
        server = self.random.choice(servers)
        live = {'host': None, 'block_migration': 'auto'}
        action = self.random.choice(
            {
                'ACTIVE': [
                    None,
                    {'resize': {'flavorRef': next(self.flavors)}},
                    {'migrate': None},
                    {'os-migrateLive': live},
                    {'shelve': None},
                    {'reboot': {'type': 'HARD'}},
                ],
                'VERIFY_RESIZE': [
                    {'confirmResize': None},
                    {'revertResize': None},
                    None,
                ],
                'SHELVED_OFFLOADED': [{'unshelve': None}],
            }.get(server['status'], [None])
        )
        if action is None:
            self.delete(server)
            return
        try:
            self.api.post_server_action(server['id'], action)
        except client.OpenStackApiException as exc:
            # It may find no host, or be resized to the flavor that it has.
            if self.fault is contextlib.nullcontext:
                self.assertRegex(str(exc), '"code": 400|NoValidHost')
        self.at_rest(server)

    def lose_a_reservation(self):
        """Write a zero that is nobody's word that a device is clean."""
        for host in self.computes:
            for device in self.ledger(host).devices():
                if device.state in ('in-use', 'cleaning', 'quarantined'):
                    self.reserve(device.address, 0)

    def lose_the_providers(self):
        self.restart(specs=[])
        self.restart(specs=[otu.spec()])

    def clean_as_an_operator(self):
        """Do as the manual's sample does."""
        for address, state in self.states().items():
            if state == 'dirty' and address not in self.devices_in_guests():
                self.observer.erased(address)
                self.reserve(address, 0)


class FirstWalkTest(Walk, FaultsTestCase):
    SEED = 1


class SecondWalkTest(Walk, FaultsTestCase):
    SEED = 2
