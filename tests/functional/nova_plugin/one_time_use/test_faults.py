"""Lifecycle operations, restarts, Placement faults and crashes, at random.

A crash is simulated. From a chosen write on, every write of ours to the
ledger or to Placement fails, and then the process starts again.
"""

import contextlib
import itertools
import random
from unittest import mock

from nova.tests.functional.api import client

from nova_plugin.one_time_use.store import ledger
from nova_plugin.one_time_use.store import placement
from tests.functional.nova_plugin.one_time_use import otu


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
        # In use, burn, dirty, confirmed, cleaning, cleaned, unreserve,
        # available.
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
    QUARANTINES = 'Clean 3 of 3|been unplugged|has not seen'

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
            *(self.clean_as_an_operator, self.reset_a_controller),
            self.garble_a_serial,
        ]
        faults = [*[contextlib.nullcontext] * 3, self.crash, self.outage]
        for _ in range(self.STEPS):
            operation = self.random.choice(operations)
            self.fault = self.random.choice(faults)
            with self.fault():
                operation()
            self.assertEqual([], self.observer.leaks)
            self.assert_no_used_device_is_clean()
        self.assertTrue(self.eraser.calls)

        self.restart_all()
        # Three interruptions quarantine a device, as they should.
        for host in self.computes:
            for device in self.ledger(host).devices():
                if device.state == 'quarantined':
                    self.assertRegex(str(device.reason), self.QUARANTINES)
        self.clean_quarantined()
        self.assert_nothing_leaked_or_stranded()

    def assert_no_used_device_is_clean(self):
        for host in self.computes:
            for device in self.ledger(host).devices():
                if device.present and device.address in self.observer.data_of:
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
        """Set reserved=0 on devices for which that does not mean clean."""
        providers = self.providers().values()
        for host in self.computes:
            for device in self.ledger(host).devices():
                if device.provider in providers and device.state in (
                    'in-use',
                    'cleaning',
                    'quarantined',
                ):
                    self.reserve(device.address, 0)

    def lose_the_providers(self):
        self.restart(specs=[])
        self.restart(specs=[otu.spec()])
        self.handle_quarantines()

    def reset_a_controller(self):
        """Look at the drives while one has no serial, or only noise."""
        serial, state = self.random.choice(
            [
                (b'(efault)', 'new'),
                (b'(efault)', 'live'),
                (b'S-0000', 'resetting'),
                (b'\xff\xff\x01', 'live'),
                (b' ' * 20, 'live'),
            ]
        )
        before = self.records()
        with self.reading(self.an_address(), serial, state):
            self.random.choice([self.audit, self.try_boot, self.restart_all])()
        self.assertEqual(before, self.records())

    def garble_a_serial(self):
        """Look at the drives while an idle one shows a plausible serial."""
        address = self.an_address()
        if self.states().get(address) != 'in-use':
            with self.reading(address, b'S-GARBLED', 'live'):
                self.audit()
                self.try_boot()
            self.audit()
            self.handle_quarantines()

    def an_address(self):
        return self.random.choice(sorted(self.observer.hardware))

    def records(self):
        return {
            (device.id, device.serial, device.present)
            for host in self.computes
            for device in self.ledger(host).devices()
        }

    @contextlib.contextmanager
    def reading(self, address, serial, state):
        self.machine.show_serial(address, serial, state)
        try:
            yield
        finally:
            self.machine.show_serial(address, f'S-{address}'.encode())

    def handle_quarantines(self):
        self.assert_no_used_device_is_clean()
        if self.fault is contextlib.nullcontext:
            self.clean_quarantined()

    def clean_as_an_operator(self):
        """Do as the manual's sample does."""
        for device in self.otu('GET', '?state=dirty')['otu_devices']:
            address = device['address']
            if (
                device['provider_id']
                and address not in self.devices_in_guests()
            ):
                self.observer.erased(address)
                self.reserve(address, 0)


class WalkTest(Walk, FaultsTestCase):
    SEED = 1
