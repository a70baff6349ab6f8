"""openstacksdk resources, for the commands and for any program."""

import builtins
from collections.abc import Generator, Mapping
from typing import Any, Self
from urllib import parse

from keystoneauth1 import adapter
from keystoneauth1 import discover
from openstack import exceptions
from openstack import resource
from openstack import utils

HEADER = 'X-Outfitter-API-Version'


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

    def offers(self, version: str) -> bool:
        """Say whether a version, such as ``1.2``, is within the range."""
        least, most = self.min_version, self.max_version
        return bool(discover.version_between(least, most, version))


def is_offered(session: adapter.Adapter, version: str) -> bool:
    """Say whether a service has the plugin, and this version of its API."""
    found = Versions.discover(session)
    return found is not None and found.offers(version)


def set_extra_specs(
    session: adapter.Adapter,
    flavor_id: str,
    specs: Mapping[str, str],
    validation: str | None,
) -> None:
    """Store all of the extra specs or, if one is refused, none.

    Stock Nova ignores ``validation``: call :meth:`Versions.discover` first.

    :param validation: A mode, or None for the cloud's default.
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

    VERSION = '1.1'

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
        headers = {HEADER: cls.VERSION, **(params.pop('headers', None) or {})}
        return super().list(session, *args, headers=headers, **params)

    def set_tag(self, session: adapter.Adapter, tag: str | None) -> Self:
        """Set or change the tag, or with None remove it.

        :raises openstack.exceptions.BadRequestException: on a duplicate.
        """
        response = session.put(
            self._prepare_request().url,
            json={'device': {'tag': tag}},
            headers={HEADER: self.VERSION},
        )
        self._translate_response(response)
        return self


class OtuDevice(resource.Resource):
    """A one-time-use device. Needs Outfitter API 1.2, and an admin.

    Name one by ``host``, and by its ID or its PCI address as ``id``.
    """

    VERSION = '1.2'

    base_path = '/otu-devices'
    resource_key = 'otu_device'
    resources_key = 'otu_devices'

    #: The compute service's host name.
    host = resource.Body('host')
    #: Its PCI address, or its last one.
    address = resource.Body('address')
    #: False if the host no longer has it, or no longer gives it out.
    is_present = resource.Body('present', type=bool)
    vendor_id = resource.Body('vendor_id')
    product_id = resource.Body('product_id')
    #: Its serial, if one has ever been read.
    serial = resource.Body('serial')
    resource_class = resource.Body('resource_class')
    #: Its provider in Placement, if it has one.
    provider_id = resource.Body('provider_id')
    #: ``available``, ``in-use``, ``dirty``, ``cleaning`` or ``quarantined``.
    state = resource.Body('state')
    #: When it entered that state.
    since = resource.Body('since')
    #: Why it did.
    reason = resource.Body('reason')
    #: The server that has it, or that last had it.
    instance_id = resource.Body('instance_id')
    #: That server's project.
    project_id = resource.Body('project_id')
    #: Its latest events, after :meth:`fetch`.
    history = resource.Body('history', type=list)

    @classmethod
    def survey(
        cls,
        session: adapter.Adapter,
        host: str | None = None,
        state: str | None = None,
    ) -> tuple[builtins.list[Self], dict[str, str]]:
        """Return the devices, and the status of each host that gave none.

        A status is ``unreachable`` or ``unsupported``.
        """
        response = session.get(
            cls.base_path,
            params={'host': host, 'state': state},
            headers={HEADER: cls.VERSION},
        )
        exceptions.raise_from_response(response)
        body = response.json()
        return (
            [cls.existing(**x) for x in body[cls.resources_key]],
            {x['host']: x['status'] for x in body['silent_hosts']},
        )

    def fetch(
        self, session: adapter.Adapter, *args: Any, **params: Any
    ) -> Self:
        """Read the device, with its history."""
        return self._send(session, 'GET')

    def clean(self, session: adapter.Adapter) -> Self:
        """Ask for the device to be cleaned, and do not wait for that.

        :raises openstack.exceptions.ConflictException: if it is in use.
        """
        return self._send(session, 'POST', 'clean')

    def release(self, session: adapter.Adapter, reason: str) -> Self:
        """Make the device available as it is.

        :raises openstack.exceptions.ConflictException: if it is in use.
        """
        return self._send(session, 'POST', 'release', json={'reason': reason})

    def _send(
        self, session: adapter.Adapter, method: str, *action: str, **body: Any
    ) -> Self:
        names = (parse.quote(x, safe=':') for x in (self.host, self.id))
        response = session.request(
            utils.urljoin(self.base_path, *names, *action),
            method,
            headers={HEADER: self.VERSION},
            **body,
        )
        self._translate_response(response)
        return self
