"""``/flavors/{id}/explanation`` and ``capacity``: will a flavor boot here?"""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from nova import exception
from nova import objects
from nova.api import validation
from nova.api.openstack import wsgi
from nova.api.validation import parameter_types
import oslo_messaging
from oslo_utils import strutils

from nova_plugin import rpcapi
from nova_plugin import scheduler_rpcapi
from nova_plugin.api import boot_request
from nova_plugin.api import extra_spec_validation
from nova_plugin.api import faults
from nova_plugin.api import policies
from nova_plugin.api import versions
from nova_plugin.extra_specs import advice
from nova_plugin.extra_specs import checks
from nova_plugin.scheduler import reasons
from outfitter import errors
from outfitter import microversion

_SINCE = microversion.Version(1, 5)
_NAME = {'type': 'string', 'minLength': 1, 'maxLength': 255}
_QUERY_SCHEMA = {
    'type': 'object',
    'properties': {
        'image_id': parameter_types.single_param(parameter_types.image_id),
        'availability_zone': parameter_types.single_param(_NAME),
        'project_id': parameter_types.single_param(_NAME),
        'boot_from_volume': parameter_types.single_param(
            parameter_types.boolean
        ),
    },
    'additionalProperties': False,
}
# The driver behind each hypervisor_type, in lower case.
_DRIVERS = {
    'ironic': 'ironic',
    'qemu': 'libvirt',
    'vmware vcenter server': 'vmware',
}


class FlavorSchedulingController(wsgi.Controller):
    def __init__(self) -> None:
        super().__init__()
        self._scheduler = scheduler_rpcapi.Client()

    @wsgi.expected_errors((400, 404, 409))
    @validation.query_schema(_QUERY_SCHEMA)
    def explain(self, req: wsgi.Request, flavor_id: str) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.EXPLAIN_FLAVOR)
        flavor, options = _read(context, flavor_id, req.GET)
        answer = _ask(self._scheduler.explain, context, flavor, options)
        hypervisors = {host.pop('hypervisor_type') for host in answer['hosts']}
        findings = [
            *_findings(flavor, options, answer['reasons']),
            *_for_other_drivers(flavor, hypervisors),
        ]
        answer['notes'] += [
            {'key': found.key, 'problem': found.problem, 'fix': found.fix}
            for found in findings
        ]
        return {'explanation': {'verdict': _verdict(answer), **answer}}

    @wsgi.expected_errors((400, 404, 409))
    @validation.query_schema(_QUERY_SCHEMA)
    def capacity(self, req: wsgi.Request, flavor_id: str) -> dict[str, Any]:
        context = versions.authorize(req, _SINCE, policies.SHOW_CAPACITY)
        flavor, options = _read(context, flavor_id, req.GET)
        answer = _ask(self._scheduler.count_capacity, context, flavor, options)
        limits = collections.Counter(
            host['limited_by'] for host in answer['hosts']
        )
        return {
            'capacity': {
                'fits': 0,
                'upper_bound_because': [],
                'limited_by': [
                    {'name': name, 'host_count': count}
                    for name, count in limits.most_common()
                ],
                **answer,
            }
        }


def _read(
    context: Any, flavor_id: str, query: Mapping[str, str]
) -> tuple[Any, boot_request.Options]:
    try:
        flavor = objects.Flavor.get_by_flavor_id(context, flavor_id)
    except exception.FlavorNotFound as exc:
        raise faults.Refusal(
            errors.Code.FLAVOR_NOT_FOUND, exc.format_message()
        ) from None
    image_id = query.get('image_id')
    return flavor, boot_request.Options(
        boot_request.find_image(context, image_id) if image_id else None,
        query.get('availability_zone'),
        query.get('project_id'),
        strutils.bool_from_string(query.get('boot_from_volume')),
    )


def _ask(
    method: Callable[[Any, Any], Any],
    context: Any,
    flavor: Any,
    options: boot_request.Options,
) -> Any:
    """Return the scheduler's answer, or one like it if it is never reached."""
    try:
        spec = boot_request.build(context, flavor, options)
    except boot_request.Refused as refusal:
        return {
            'scheduler': None,
            'request_filters': [],
            'host_filters': [],
            'hosts': [],
            'reasons': [refusal.reason.view()],
            'notes': [],
        }
    try:
        return method(context, spec)
    except rpcapi.HostUnsupported:
        raise faults.Refusal(
            errors.Code.SCHEDULER_UNSUPPORTED,
            'The scheduler does not run Outfitter. Run '
            'outfitter-nova-scheduler in place of each nova-scheduler.',
        ) from None
    except (rpcapi.QueueUnreachable, oslo_messaging.MessagingTimeout):
        raise faults.Refusal(
            errors.Code.SCHEDULER_UNAVAILABLE,
            'No scheduler has answered. Check the scheduler and the message '
            'queue.',
        ) from None
    except Exception as exc:
        # The scheduler has logged it. The text goes on with its traceback.
        cause = str(exc).partition('\n')[0]
        raise faults.Refusal(
            errors.Code.SCHEDULER_UNAVAILABLE,
            f'The scheduler could not answer: {cause}',
        ) from None


def _verdict(answer: Mapping[str, Any]) -> str:
    if answer['hosts']:
        return 'now'
    kinds = {reason['kind'] for reason in answer['reasons']}
    return 'never' if kinds == {reasons.Kind.NEVER} else 'not_now'


def _findings(
    flavor: Any,
    options: boot_request.Options,
    known_reasons: Sequence[Mapping[str, Any]],
) -> Iterator[checks.Finding]:
    """Yield what ``flavor validate`` finds, unless it is a reason already."""
    registry = extra_spec_validation.get_registry()
    for key, value in flavor.extra_specs.items():
        yield from registry.examine(key, value)
    sizes = {
        'vcpus': flavor.vcpus,
        'ram': flavor.memory_mb,
        'disk': flavor.root_gb,
        'ephemeral': flavor.ephemeral_gb,
        'swap': flavor.swap,
    }
    try:
        image = options.image and boot_request.image_meta(options.image)
    except exception.NovaException:
        return
    problems = {reason['problem'] for reason in known_reasons}
    for finding in advice.examine(registry, sizes, flavor.extra_specs, image):
        if finding.problem not in problems:
            yield finding


def _for_other_drivers(
    flavor: Any, hypervisors: set[str]
) -> Iterator[checks.Finding]:
    """Yield the specs that no driver of the usable hosts acts on."""
    drivers = {_DRIVERS.get(name.lower()) for name in hypervisors}
    if not drivers or None in drivers:
        return
    registry = extra_spec_validation.get_registry()
    for key in flavor.extra_specs:
        definition = registry.find(key)
        # A capability selects hosts, whatever their driver does with it.
        if not definition or key.startswith('capabilities:'):
            continue
        if definition.drivers and drivers.isdisjoint(definition.drivers):
            names = reasons.listed(definition.drivers, 'or')
            yield checks.Finding(
                checks.Kind.DISCOURAGED,
                key,
                f'this does nothing on these hosts. Only the {names} driver '
                f'acts on it.',
            )
