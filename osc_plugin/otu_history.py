"""The openstacksdk resource for the audit trail of one-time-use devices."""

import dataclasses
from typing import Any

from keystoneauth1 import adapter
from openstack import resource

from osc_plugin import base


@dataclasses.dataclass(frozen=True)
class UnheardHost:
    """A compute host that may have events which the audit trail lacks."""

    host: str
    #: ``never-heard``, ``silent``, ``behind`` or ``lost-events``.
    status: str
    #: When it last reported, or None.
    heard_at: str | None
    #: How many events it still had to send then, or None.
    unsent: int | None
    #: The time before which it may have lost events for good, or None.
    lost_before: str | None


@dataclasses.dataclass(frozen=True)
class History:
    #: The uses, the oldest first.
    uses: list['OtuUse']
    unheard_hosts: list[UnheardHost]
    #: The time before which finished uses have been dropped, or None.
    dropped_before: str | None


class OtuUse(base.Resource):
    """One server's use of one device. Needs Outfitter API 1.5 and an admin."""

    VERSION = '1.5'

    base_path = '/otu-history'
    resources_key = 'uses'

    #: The compute host, by the name that it had when the use began.
    host = resource.Body('host')
    #: The device's ID on that host.
    device_id = resource.Body('device_id')
    #: Its PCI address when the use began.
    address = resource.Body('address')
    serial = resource.Body('serial')
    #: The drive's model, if the entry that gave the outcome has it.
    model = resource.Body('model')
    resource_class = resource.Body('resource_class')
    #: The server, or None if only an allocation showed the use.
    instance_id = resource.Body('instance_id')
    project_id = resource.Body('project_id')
    started_at = resource.Body('started_at')
    #: None while the server has the device.
    ended_at = resource.Body('ended_at')
    #: ``in-use``, ``waiting``, ``erased``, ``reset``, ``failed``, ``released``
    #: or ``reused``.
    outcome = resource.Body('outcome')
    outcome_at = resource.Body('outcome_at')
    #: The host that recorded the outcome. It differs if the drive has moved.
    outcome_host = resource.Body('outcome_host')
    #: Whether an erase was tested, by reading the device afterwards.
    is_verified = resource.Body('verified', type=bool)
    #: What the cleaners did.
    method = resource.Body('method')
    #: The capacity that the erase could not reach.
    uncovered_bytes = resource.Body('uncovered_bytes')
    #: The device's reason at the outcome, as a sentence for people.
    reason = resource.Body('reason')
    reason_code = resource.Body('reason_code')
    #: The user who released the device, even if it was erased afterwards.
    released_by = resource.Body('released_by')
    #: When the next use began, if the device had not been erased by then.
    reused_at = resource.Body('reused_at')

    @classmethod
    def history(cls, session: adapter.Adapter, **filters: Any) -> History:
        """Return every use that matches, from all of the pages.

        :param filters: ``project_id``, ``instance_id``, ``serial``, ``host``,
            and ``since`` and ``until`` in ISO 8601. ``limit`` is the size of
            a page.
        """
        pages = list(
            base.pages(
                session,
                cls.base_path,
                cls.resources_key,
                version=cls.VERSION,
                params=filters,
            )
        )
        keys = [field.name for field in dataclasses.fields(UnheardHost)]
        # A host that has caught up meanwhile was missing from earlier pages.
        unheard = {
            host['host']: UnheardHost(*(host[key] for key in keys))
            for page in pages
            for host in page['unheard_hosts']
        }
        return History(
            [cls.existing(**use) for page in pages for use in page['uses']],
            list(unheard.values()),
            pages[-1]['dropped_before'],
        )
