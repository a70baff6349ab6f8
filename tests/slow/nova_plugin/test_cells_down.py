"""The API while one cell's RabbitMQ or MariaDB cannot be reached."""

from concurrent import futures
import functools
import unittest

from openstack import exceptions
import tenacity

from osc_plugin import resources
from tests.fleet import cloud
from tests.fleet import devices
from tests.fleet import relay

FAULTY = [f'a{number:02}' for number in range(70)]
HEALTHY = ['b1', 'b2']
# The longest that the manual allows a request to a cell that is down.
REQUEST_SECONDS = 40
RECOVERY_SECONDS = 300

eventually = tenacity.retry(
    retry=tenacity.retry_if_exception_type(AssertionError),
    wait=tenacity.wait_fixed(1),
    stop=tenacity.stop_after_delay(RECOVERY_SECONDS),
    reraise=True,
)


def device_on(host):
    return resources.OtuDevice(host=host, id=devices.ADDRESS)


class CellDownTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cloud = cls.enterClassContext(
            cloud.Cloud({'faulty': FAULTY, 'healthy': HEALTHY})
        )

    def start_api(self, service):
        """Start an API that reaches one service of a cell through a relay."""
        server = {'queue': self.cloud.rabbitmq, 'database': self.cloud.mariadb}
        self.relay = self.enterContext(relay.Relay(server[service].port))
        self.cloud.route('faulty', **{f'{service}_port': self.relay.port})
        self.api = self.enterContext(cloud.Api(self.cloud, REQUEST_SECONDS))
        self.cloud.take_changes()

    def assert_listed(self, answering, silent):
        found, statuses = resources.OtuDevice.survey(self.api.compute)
        self.assertEqual(silent, statuses)
        self.assertEqual(
            [host for host in answering for _ in range(devices.PER_HOST)],
            [device.host for device in found],
        )

    def assert_refused(self, call, *arguments):
        with self.assertRaises(exceptions.ConflictException) as caught:
            call(self.api.compute, *arguments)
        self.assertEqual(
            'outfitter.cell.unreachable', caught.exception.error_code
        )

    def assert_only_the_faulty_cell_is_down(self):
        host, device = FAULTY[0], functools.partial(device_on, FAULTY[0])
        refused = [
            (device().fetch,),
            (device().clean,),
            (device().release, 'Erased by hand'),
            (device().retire, 'Worn'),
            (resources.OtuDevice.clean_new, host),
            (resources.OtuDevice.release_new, host, 'Never used'),
        ]
        unknown = dict.fromkeys(FAULTY, 'unknown')
        with futures.ThreadPoolExecutor(10) as pool:
            checks = [
                *(pool.submit(self.assert_refused, *call) for call in refused),
                pool.submit(self.assert_listed, HEALTHY, unknown),
                pool.submit(device_on(HEALTHY[0]).clean, self.api.compute),
            ]
        for check in checks:
            check.result()
        self.assertEqual([f'{HEALTHY[0]} Clean'], self.cloud.take_changes())

    def check_outage(self, service, fault, has_worked):
        self.start_api(service)
        if has_worked:
            self.assert_listed(FAULTY + HEALTHY, {})
        fault(self.relay)

        self.assert_only_the_faulty_cell_is_down()
        threads = self.api.process.num_threads()
        for _ in range(3):
            self.assert_only_the_faulty_cell_is_down()
        # A thread for each request would make 21 more.
        self.assertLess(self.api.process.num_threads(), threads + 10)

        self.relay.restore()
        eventually(self.assert_listed)(FAULTY + HEALTHY, {})
        device_on(FAULTY[1]).clean(self.api.compute)
        self.assertEqual([f'{FAULTY[1]} Clean'], self.cloud.take_changes())

    def test_release_that_is_held_up_on_its_way_is_never_carried_out(self):
        self.start_api('queue')
        self.relay.stall_at(b'release_otu_device')
        with self.assertRaises(exceptions.ConflictException) as caught:
            device_on(FAULTY[0]).release(self.api.compute, 'Erased by hand')
        self.assertEqual('outfitter.host.timeout', caught.exception.error_code)

        self.relay.restore()

        @eventually
        def first_changes():
            changes = self.cloud.take_changes()
            self.assertTrue(changes)
            return set(changes)

        self.assertEqual({f'{FAULTY[0]} too late'}, first_changes())

    def test_queue_that_refuses_at_first_use(self):
        self.check_outage('queue', relay.Relay.refuse, has_worked=False)

    def test_queue_that_refuses_after_it_has_worked(self):
        self.check_outage('queue', relay.Relay.refuse, has_worked=True)

    def test_queue_that_is_silent_at_first_use(self):
        self.check_outage('queue', relay.Relay.stall, has_worked=False)

    def test_queue_that_goes_silent_and_loses_its_connections(self):
        self.check_outage('queue', relay.Relay.drop, has_worked=True)

    def test_database_that_refuses_at_first_use(self):
        self.check_outage('database', relay.Relay.refuse, has_worked=False)

    def test_database_that_refuses_after_it_has_worked(self):
        self.check_outage('database', relay.Relay.refuse, has_worked=True)

    def test_database_that_is_silent_at_first_use(self):
        self.check_outage('database', relay.Relay.stall, has_worked=False)

    def test_database_that_goes_silent_and_loses_its_connections(self):
        self.check_outage('database', relay.Relay.drop, has_worked=True)
