"""Which conductors have Outfitter's hook."""

import datetime
import threading
from unittest import mock

from ironic import objects
from oslo_utils import timeutils
from oslo_versionedobjects import base as versioned_base

from ironic_plugin.api import conductors
from ironic_plugin.api import services as services_api
from osc_plugin import services
from outfitter import parts
from tests import clients
from tests.functional.ironic_plugin import base


class ServicesTest(base.IronicTestCase):
    def setUp(self):
        super().setUp()
        self.start_conductor()
        self.cloud = clients.connect(clients.Transport(self.app.app, {}))

    def listed(self):
        return [
            (found.host, found.is_alive, found.has_outfitter, found.version)
            for found in services.Service.of(self.cloud.baremetal)
        ]

    def test_every_conductor_is_listed_through_pages(self):
        self.config(max_limit=1, group='api')
        objects.Conductor.register(
            self.context, 'stopped', [], ''
        ).unregister()
        self.assertEqual(
            [
                ('stopped', False, None, None),
                (self.hostname, True, True, parts.VERSION),
            ],
            self.listed(),
        )

    def test_conductor_that_was_stopped_long_ago_counts_as_disabled(self):
        objects.Conductor.register(self.context, 'old', [], '').unregister()
        self.addCleanup(timeutils.clear_time_override)
        for days, expected in ((0, False), (2, True)):
            later = timeutils.utcnow() + datetime.timedelta(days=days)
            timeutils.set_time_override(later)
            old, running = services.Service.of(self.cloud.baremetal)
            self.assertEqual(
                (expected, False), (old.is_disabled, running.is_disabled)
            )

    def test_conductor_of_the_first_release_or_with_no_hook_is_alive(self):
        registry = versioned_base.VersionedObjectRegistry.obj_classes()
        (planner,) = registry['OutfitterPlanner']
        with mock.patch.object(planner, 'outfitter_version'):
            del planner.outfitter_version
            self.assertEqual(
                [(self.hostname, True, True, None)], self.listed()
            )
            planner.outfitter_version = None
        self.enterContext(mock.patch.dict(registry))
        del registry['OutfitterPlanner']
        self.assertEqual([(self.hostname, True, False, None)], self.listed())

    def test_silent_conductor_is_not_waited_for(self):
        answered = threading.Event()
        self.addCleanup(answered.set)
        self.patch(services_api, '_TIMEOUT', 0.1)
        self.patch(conductors.Planner, 'call', lambda *_: answered.wait(60))
        self.assertEqual([(self.hostname, False, None, None)], self.listed())
