"""openstacksdk resources for Nova, for the commands and for any program."""

import builtins
from collections.abc import Mapping
from typing import Any, Self
from urllib import parse

from keystoneauth1 import adapter
from openstack import resource
from openstack import utils

from osc_plugin import base


def set_extra_specs(
    session: adapter.Adapter,
    flavor_id: str,
    specs: Mapping[str, str],
    validation: str | None,
) -> None:
    """Store all of the extra specs or, if one is refused, none.

    Without Outfitter, Nova ignores ``validation``. Call
    :func:`osc_plugin.extra_specs.is_offered` first.

    :param validation: A mode, or None for the cloud's default.
    :raises openstack.exceptions.BadRequestException: on a refusal.
    """
    base.send(
        session,
        utils.urljoin('flavors', flavor_id, 'os-extra_specs'),
        'POST',
        # A version with no mode would make Nova strict, whatever its default.
        version=None if validation is None else '1.0',
        params={'validation': validation},
        json={'extra_specs': dict(specs)},
    )


class ServerDevice(base.Resource):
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
    #: After set_tag(), when the guest's names follow: ``now``, ``at_power_on``
    #: or ``with_guest_tool``. It is None before Outfitter API 1.5.
    takes_effect = resource.Body('takes_effect')

    def set_tag(self, session: adapter.Adapter, tag: str | None) -> Self:
        """Set or change the tag, or with None remove it.

        :raises openstack.exceptions.BadRequestException: on a duplicate.
        """
        response = self._get_session(session).put(
            self._prepare_request().url, json={'device': {'tag': tag}}
        )
        self._translate_response(response)
        return self


class OtuDevice(base.Resource):
    """A one-time-use device. Needs Outfitter API 1.2, and an admin.

    Name one by ``host``, and by its ID or its PCI address as ``id``.
    """

    VERSION = '1.2'
    #: The version that added ``is_new`` and the actions on new devices.
    NEW_VERSION = '1.5'
    #: The version that added :meth:`retire` and the state ``retired``.
    RETIRE_VERSION = '1.5'

    base_path = '/otu-devices'
    resource_key = 'otu_device'
    resources_key = 'otu_devices'

    #: The compute service's host name.
    host = resource.Body('host')
    #: Its PCI address, or the last one that it had.
    address = resource.Body('address')
    #: False if the host no longer has it, or no longer offers it to servers.
    is_present = resource.Body('present', type=bool)
    vendor_id = resource.Body('vendor_id')
    product_id = resource.Body('product_id')
    #: Its serial, if one has ever been read.
    serial = resource.Body('serial')
    resource_class = resource.Body('resource_class')
    #: Its resource provider in Placement, if it has one.
    provider_id = resource.Body('provider_id')
    #: ``available``, ``in-use``, ``dirty``, ``cleaning``, ``quarantined`` or
    #: ``retired``.
    state = resource.Body('state')
    #: When it entered that state.
    since = resource.Body('since')
    #: Why it entered that state, as a sentence for people.
    reason = resource.Body('reason')
    #: That reason's stable code. Only Outfitter API 1.5 has it.
    reason_code = resource.Body('reason_code')
    #: The server that has it, or that last had it.
    instance_id = resource.Body('instance_id')
    #: That server's project.
    project_id = resource.Body('project_id')
    #: Whether it is quarantined as new. None before Outfitter API 1.5.
    is_new = resource.Body('new', type=bool)
    #: Its latest events, after :meth:`fetch`.
    history = resource.Body('history', type=list)

    # These are None if the API is before 1.5, or the host does not say.

    #: Whether ``history`` leaves out older events.
    is_history_truncated = resource.Body('history_truncated', type=bool)
    #: Whether a cleaner has erased it since it was last used or in doubt.
    is_erased = resource.Body('erased', type=bool)
    #: Whether that erase was tested, by reading the device afterwards.
    is_verified = resource.Body('verified', type=bool)
    #: Whether an operator has retired it. It may still be in use or dirty.
    is_retired = resource.Body('retired', type=bool)
    #: The operator's reason for that.
    retired_reason = resource.Body('retired_reason')
    #: A drive's model, as a cleaner last read it.
    model = resource.Body('model')
    #: Its firmware revision.
    firmware = resource.Body('firmware')
    #: The part of its rated life that it has used, which can exceed 100.
    wear_percent = resource.Body('wear_percent')

    @classmethod
    def survey(
        cls,
        session: adapter.Adapter,
        host: str | None = None,
        state: str | None = None,
        new: bool = False,
        page_size: int | None = None,
    ) -> tuple[builtins.list[Self], dict[str, str]]:
        """Return the devices, and the status of each host that did not reply.

        This reads every page. A status is ``unreachable``, ``unsupported`` or
        ``unknown``.

        :param new: Only the devices that are quarantined as new.
        :param page_size: The most devices to ask for in one request. It needs
            Outfitter API 1.5.
        """
        pages = base.pages(
            session,
            cls.base_path,
            cls.resources_key,
            version=cls.version_to_survey(state, new, page_size),
            params={'host': host, 'state': state, 'limit': page_size},
        )
        devices, silent_hosts = [], {}
        for page in pages:
            devices += cls._devices_in(page)
            for silent in page['silent_hosts']:
                silent_hosts[silent['host']] = silent['status']
        if new:
            devices = [
                device
                for device in devices
                if device.is_new and device.is_present
            ]
        return devices, silent_hosts

    @classmethod
    def version_to_survey(
        cls, state: str | None, new: bool, page_size: int | None = None
    ) -> str:
        """Return the oldest API version that can answer such a survey."""
        if state == 'retired':
            return cls.RETIRE_VERSION
        return (
            cls.VERSION if not new and page_size is None else cls.NEW_VERSION
        )

    @classmethod
    def clean_new(
        cls, session: adapter.Adapter, host: str
    ) -> builtins.list[Self]:
        """Ask for all of a host's new devices to be erased, and return them.

        One that is still ``quarantined`` was refused: :meth:`clean` says why.
        """
        return cls._act_on_new(session, host, 'clean-new')

    @classmethod
    def release_new(
        cls, session: adapter.Adapter, host: str, reason: str
    ) -> builtins.list[Self]:
        """Make all of a host's new devices available, and return them.

        One that a server may have used stays ``quarantined``.
        """
        return cls._act_on_new(
            session, host, 'release-new', json={'reason': reason}
        )

    @classmethod
    def _act_on_new(
        cls, session: adapter.Adapter, host: str, action: str, **body: Any
    ) -> builtins.list[Self]:
        response = base.send(
            session,
            utils.urljoin(cls.base_path, parse.quote(host, safe=':'), action),
            'POST',
            version=cls.NEW_VERSION,
            **body,
        )
        return cls._devices_in(response.json())

    @classmethod
    def _devices_in(cls, body: Mapping[str, Any]) -> builtins.list[Self]:
        return [cls.existing(**fields) for fields in body[cls.resources_key]]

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
        """Make the device available without cleaning it.

        :raises openstack.exceptions.ConflictException: if it is in use.
        """
        return self._send(session, 'POST', 'release', json={'reason': reason})

    def retire(self, session: adapter.Adapter, reason: str) -> Self:
        """Keep the device out of use until it is released.

        One that is in use or dirty is still erased: see ``is_erased``.
        """
        return self._send(
            session,
            'POST',
            'retire',
            version=self.RETIRE_VERSION,
            json={'reason': reason},
        )

    def _send(
        self,
        session: adapter.Adapter,
        method: str,
        *action: str,
        **options: Any,
    ) -> Self:
        names = (parse.quote(name, safe=':') for name in (self.host, self.id))
        response = self._get_session(session).request(
            utils.urljoin(self.base_path, *names, *action), method, **options
        )
        self._translate_response(response)
        return self
