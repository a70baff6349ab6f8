"""openstacksdk resources, for the commands and for any program."""

from collections.abc import Mapping
from typing import Self

from keystoneauth1 import adapter
from openstack import exceptions
from openstack import resource
from openstack import utils


class Versions(resource.Resource):
    """The range of Outfitter API versions that a service offers."""

    base_path = '/outfitter'
    resource_key = 'outfitter'
    allow_fetch = True
    requires_id = False

    #: The oldest version, such as ``1.0``.
    min_version = resource.Body('min_version')
    #: The newest version.
    max_version = resource.Body('max_version')

    @classmethod
    def discover(cls, session: adapter.Adapter) -> Self | None:
        """Ask a compute or bare metal proxy; None if it lacks the plugin."""
        try:
            return cls().fetch(session, requires_id=False)
        except exceptions.NotFoundException:
            return None


def set_extra_specs(
    session: adapter.Adapter,
    flavor_id: str,
    specs: Mapping[str, str],
    validation: str,
) -> None:
    """Store all of the extra specs or, if one is refused, none.

    Stock Nova ignores ``validation``: call :meth:`Versions.discover` first.

    :param validation: ``strict``, ``permissive`` or ``off``.
    :raises openstack.exceptions.BadRequestException: on a refusal.
    """
    exceptions.raise_from_response(
        session.post(
            utils.urljoin('flavors', flavor_id, 'os-extra_specs'),
            params={'validation': validation},
            json={'extra_specs': dict(specs)},
        )
    )
