"""openstacksdk calls that ask the scheduler about a flavor."""

from typing import Self
from urllib import parse

from keystoneauth1 import adapter
from openstack import resource

from osc_plugin import base

VERSION = '1.5'


class _Answer(base.Resource):
    VERSION = VERSION

    #: The host of the scheduler that answered. None if Nova's API would refuse
    #: the server.
    scheduler = resource.Body('scheduler')
    #: The names of the request filters that applied.
    request_filters = resource.Body('request_filters', type=list)
    #: The names of the scheduler's enabled filters.
    host_filters = resource.Body('host_filters', type=list)
    #: If no host can take the server, why not. Each has a ``kind``,
    #: ``subject``, ``asked_by``, ``problem``, ``fix`` and ``hosts``.
    reasons = resource.Body('reasons', type=list)
    #: Each has a ``key``, ``problem`` and ``fix``.
    notes = resource.Body('notes', type=list)

    @classmethod
    def of(
        cls,
        session: adapter.Adapter,
        flavor_id: str,
        *,
        image_id: str | None = None,
        availability_zone: str | None = None,
        project_id: str | None = None,
        boot_from_volume: bool = False,
    ) -> Self:
        """Ask about a server of a flavor. Nothing is claimed or changed."""
        path = cls.base_path % {'flavor_id': parse.quote(flavor_id, safe='')}
        response = cls._get_session(session).get(
            path,
            params={
                'image_id': image_id,
                'availability_zone': availability_zone,
                'project_id': project_id,
                'boot_from_volume': boot_from_volume or None,
            },
        )
        return cls.existing(**response.json()[cls.resource_key])


class Explanation(_Answer):
    """Which hosts could take a server now, or else why none can."""

    base_path = '/flavors/%(flavor_id)s/explanation'
    resource_key = 'explanation'

    #: ``now``, ``not_now`` or ``never``.
    verdict = resource.Body('verdict')
    #: Each has a ``host`` and a ``node``.
    hosts = resource.Body('hosts', type=list)


class Capacity(_Answer):
    """How many more servers of a flavor the cloud can take."""

    base_path = '/flavors/%(flavor_id)s/capacity'
    resource_key = 'capacity'

    fits = resource.Body('fits', type=int)
    #: Why fewer may fit. It is empty if the number is exact.
    upper_bound_because = resource.Body('upper_bound_because', type=list)
    #: What runs out first. Each has a ``name`` and a ``host_count``.
    limited_by = resource.Body('limited_by', type=list)
    #: Those that have room. Each has a ``host``, ``node``, ``fits`` and
    #: ``limited_by``.
    hosts = resource.Body('hosts', type=list)
