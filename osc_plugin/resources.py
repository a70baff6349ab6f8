"""openstacksdk resources, for the commands and for any program."""

from collections.abc import Generator, Mapping
from typing import Any, Self

from keystoneauth1 import adapter
from openstack import exceptions
from openstack import resource
from openstack import utils

_DEVICES_VERSION = {'X-Outfitter-API-Version': '1.1'}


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


class ServerDevice(resource.Resource):
    """A NIC or a disk of a server. Needs Outfitter API 1.1."""

    base_path = '/servers/%(server_id)s/devices'
    resource_key = 'device'
    resources_key = 'devices'
    allow_list = True

    server_id = resource.URI('server_id')
    #: ``nic`` or ``disk``.
    type = resource.Body('type')
    #: ``port``, ``volume``, ``root``, ``ephemeral`` or ``swap``.
    source = resource.Body('source')
    #: The tag, or None.
    tag = resource.Body('tag')
    #: A NIC's MAC address.
    mac = resource.Body('mac')
    #: The serial that the guest sees on a disk.
    serial = resource.Body('serial')
    #: The bus, once the server's host has reported it.
    bus = resource.Body('bus')
    #: The address that the guest sees, on the PCI and IDE buses.
    address = resource.Body('address')
    #: The PCI address of a disk's controller, on the other buses.
    controller = resource.Body('controller')
    #: The disk's place on that controller.
    unit = resource.Body('unit')

    @classmethod
    def list(
        cls, session: adapter.Adapter, *args: Any, **params: Any
    ) -> Generator[Self, None, None]:
        """Yield the devices of the server ``server_id``."""
        headers = {**_DEVICES_VERSION, **(params.pop('headers', None) or {})}
        return super().list(session, *args, headers=headers, **params)

    def set_tag(self, session: adapter.Adapter, tag: str | None) -> Self:
        """Set or change the tag, or with None remove it.

        :raises openstack.exceptions.BadRequestException: on a duplicate.
        """
        response = session.put(
            self._prepare_request().url,
            json={'device': {'tag': tag}},
            headers=dict(_DEVICES_VERSION),
        )
        self._translate_response(response)
        return self
