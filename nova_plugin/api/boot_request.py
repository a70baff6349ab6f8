"""The request that Nova's API would send the scheduler, to boot a flavor."""

from collections.abc import Mapping
import dataclasses
import re
from typing import Any

from nova import availability_zones
from nova import context as nova_context
from nova import exception
from nova import objects
from nova.accelerator import cyborg
from nova.compute import api as compute_api
import nova.conf
from nova.image import glance
from nova.pci import request as pci_request
from nova.scheduler import utils as scheduler_utils
from nova.virt import hardware
from oslo_utils import strutils
from oslo_utils import uuidutils

from nova_plugin.api import faults
from nova_plugin.extra_specs import causes
from nova_plugin.extra_specs import combinations
from nova_plugin.extra_specs import counts
from nova_plugin.extra_specs import rules
from nova_plugin.scheduler import reasons
from nova_plugin.scheduler.reasons import Kind
from nova_plugin.scheduler.reasons import Reason
from outfitter import errors

CONF = nova.conf.CONF

_API = 'nova-api'
_CPU_LISTS = r'hw:(numa_cpus\.|cpu_(dedicated|realtime)_mask)'
_IMAGE_SIZE_FIX = 'Use a larger flavor, or a smaller image.'
_IMAGE_FIXES = {
    exception.BootFromVolumeRequiredForZeroDiskFlavor: (
        'Boot from a volume, or give the flavor a disk.'
    ),
    exception.FlavorDiskSmallerThanImage: _IMAGE_SIZE_FIX,
    exception.FlavorDiskSmallerThanMinDisk: _IMAGE_SIZE_FIX,
    exception.FlavorMemoryTooSmall: _IMAGE_SIZE_FIX,
}


class Refused(Exception):
    """The API would refuse to create the server."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.problem)
        self.reason = reason


@dataclasses.dataclass(frozen=True)
class Options:
    """What a user chooses for a server, beside its flavor."""

    #: As Glance's client returns it. None for one with no properties.
    image: Mapping[str, Any] | None = None
    availability_zone: str | None = None
    #: None for the caller's own project.
    project_id: str | None = None
    boots_from_volume: bool = False


def find_image(context: Any, image_id: str) -> Any:
    try:
        return glance.API().get(context, image_id)
    except (exception.ImageNotFound, exception.ImageNotAuthorized):
        raise faults.Refusal(
            errors.Code.IMAGE_NOT_FOUND, f'There is no image {image_id}.'
        ) from None


def image_meta(image: Mapping[str, Any]) -> Any:
    """Return an image's ``ImageMeta``, or raise as a boot would."""
    return compute_api._get_image_meta_obj(image)


def check_image(
    context: Any, flavor: Any, image: Mapping[str, Any], is_volume: bool
) -> None:
    """Raise as a boot would, if a flavor and an image do not go together."""
    root = objects.BlockDeviceMapping(
        destination_type='volume' if is_volume else 'local', volume_size=None
    )
    if image['status'] != 'active':
        raise exception.ImageNotActive(image_id=image['id'])
    compute_api.API._validate_flavor_image_nostatus(
        context, image, flavor, root
    )


def image_fix(error: exception.NovaException) -> str | None:
    return _IMAGE_FIXES.get(type(error))


def build(context: Any, flavor: Any, options: Options) -> Any:
    """Return the ``RequestSpec`` of a server that has no network.

    :raises Refused:
    """
    _check_access(flavor, options.project_id)
    _check_size(flavor)
    zone = _zone(context, options.availability_zone)
    try:
        return _request_spec(context, flavor, options, zone)
    except exception.NovaException as exc:
        cause = causes.of(exc)
        keys = re.compile(cause.keys).match if cause else lambda key: False
        raise Refused(
            Reason(
                Kind.NEVER,
                _API,
                causes.sentence(exc),
                cause.fix if cause else image_fix(exc),
                tuple(sorted(filter(keys, flavor.extra_specs))),
            )
        ) from exc
    except (OverflowError, ValueError) as exc:
        problem = f"Nova fails on the flavor's extra specs: {exc}."
        raise Refused(Reason(Kind.NEVER, _API, problem)) from exc


def _request_spec(
    context: Any, flavor: Any, options: Options, zone: str | None
) -> Any:
    image = options.image or _any_image(flavor)
    meta = image_meta(image)
    topology = hardware.numa_get_constraints(flavor, meta)
    devices = pci_request.get_pci_requests_from_flavor(
        flavor,
        affinity_policy=hardware.get_pci_numa_policy_constraint(flavor, meta),
    )
    owner = _as_member(context, options.project_id)
    check_image(owner, flavor, image, options.boots_from_volume)
    spec = objects.RequestSpec.from_components(
        *(context, uuidutils.generate_uuid(), image, flavor, topology),
        devices,
        filter_properties={},
        instance_group=None,
        availability_zone=zone,
        project_id=options.project_id,
    )
    spec.is_bfv = options.boots_from_volume
    spec.requested_networks = objects.NetworkRequestList(objects=[])
    if profile := flavor.extra_specs.get('accel:device_profile'):
        spec.requested_resources.extend(
            cyborg.get_device_profile_request_groups(context, profile)
        )
    # The scheduler begins with this, and it finds still more conflicts.
    scheduler_utils.ResourceRequest.from_request_spec(spec)
    return spec


def _any_image(flavor: Any) -> dict[str, Any]:
    """Return an image that has only what the flavor cannot do without."""
    properties = {}
    if strutils.bool_from_string(flavor.extra_specs.get('hw:mem_encryption')):
        properties = {'hw_firmware_type': 'uefi', 'hw_machine_type': 'q35'}
    return {'name': 'any', 'status': 'active', 'properties': properties}


def _as_member(context: Any, project_id: str | None) -> Any:
    """Return the context whose policy decides if a flavor needs a volume."""
    if project_id in (None, context.project_id):
        return context
    return nova_context.RequestContext(
        context.user_id,
        project_id,
        roles=['member', 'reader'],
        overwrite=False,
    )


def _check_access(flavor: Any, project_id: str | None) -> None:
    if flavor.disabled:
        raise Refused(Reason(Kind.NEVER, _API, 'the flavor is disabled.'))
    if project_id and not (flavor.is_public or project_id in flavor.projects):
        raise Refused(
            Reason(
                Kind.NEVER,
                _API,
                'the flavor is private, and the project has no access to it.',
                'Give it access with "openstack flavor set --project".',
                ('the project',),
            )
        )


def _check_size(flavor: Any) -> None:
    """Refuse what Nova would need minutes or gigabytes to find no host for."""
    specs = flavor.extra_specs
    too_large = [
        key
        for key, value in specs.items()
        if re.match(_CPU_LISTS, key)
        and any(int(cpu) > rules.MAX_CPU for cpu in re.findall(r'\d+', value))
    ]
    too_large += [
        finding.key
        for finding in counts.examine(specs)
        if finding.key == 'pci_passthrough:alias'
    ]
    if flavor.vcpus > combinations.MAX_VCPUS:
        too_large.append("the flavor's vcpus")
    if too_large:
        problem = f'{reasons.asks(too_large)} for more than any host can have.'
        raise Refused(
            Reason(
                Kind.NEVER, _API, problem, 'Ask for less.', tuple(too_large)
            )
        )


def _zone(context: Any, name: str | None) -> str | None:
    """Return the zone that a boot would have, which may be the default."""
    if name and ':' in name:
        raise faults.Refusal(
            errors.Code.REQUEST_INVALID, 'Name a zone alone, with no host.'
        )
    zone: str | None
    zone, _, _ = compute_api.API.parse_availability_zone(context, name)
    if not zone:
        return None
    available = availability_zones.get_availability_zones(
        context.elevated(), compute_api.HostAPI(), get_only_available=True
    )
    if zone in available:
        return zone
    others = sorted({*available} - {CONF.internal_service_availability_zone})
    aggregates = objects.AggregateList.get_by_metadata(
        context.elevated(), key='availability_zone', value=zone
    )
    exists = any(aggregate.hosts for aggregate in aggregates) or (
        zone == CONF.default_availability_zone
    )
    raise Refused(
        Reason(
            Kind.UNAVAILABLE if exists else Kind.NEVER,
            zone,
            f'the availability zone {zone} has no enabled host.',
            f'Choose {reasons.listed(others, "or")}.' if others else None,
            ('the availability zone',),
        )
    )
