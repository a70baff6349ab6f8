"""Checking a whole flavor, with the code that Nova runs when a server boots.

Nova stops at its first refusal. So the specs at fault are then set aside, and
it is asked again. A refusal is reported unless a spec that was set aside, or a
value that is not known, could have averted it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
import math
import re
from typing import Any
from urllib import parse

from nova import exception
from nova import objects
from nova.pci import request as pci_request
from nova.scheduler import utils as scheduler_utils
from nova.virt import hardware
from oslo_utils import units

from nova_plugin.extra_specs import causes
from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import ignored

#: Nova builds sets of vCPUs in memory, so a larger flavor is not checked.
MAX_VCPUS = 4096
#: The start of the keys from which Nova makes a server's NUMA topology.
NUMA_KEYS = (
    r'hw:(cpu_(realtime|dedicated)|emulator|numa_|mem_page_size|locked_memory'
    rf'|pmem)|{causes.CPU_POLICY}|{causes.THREAD_POLICY}'
)

# Nova tries every topology within a flavor's limits.
_MAX_TOPOLOGIES = 100_000
_TOPOLOGY_KEYS = 'hw:(numa_nodes|mem_page_size|cpu_policy|pmem)|resources'

_Check = Callable[[Any, Any], object]


class _Unschedulable(Exception):
    """Nova would accept the request, and then find no host for it."""

    def __init__(self, problem: str, cause: causes.Cause) -> None:
        super().__init__(problem)
        self.cause = cause


def check_cpu_topology(flavor: Any, image: Any) -> None:
    """Raise as the libvirt driver would, if no topology is within limits."""
    _, maximum = hardware.get_cpu_topology_constraints(flavor, image)
    limits = (maximum.sockets, maximum.cores, maximum.threads)
    # If one limit allows all of the vCPUs, there is always a valid topology.
    if max(limits) < flavor.vcpus and math.prod(limits) <= _MAX_TOPOLOGIES:
        hardware.get_best_cpu_topology(flavor, image)


def _check_numa(flavor: Any, image: Any) -> Any:
    topology = hardware.numa_get_constraints(flavor, image)
    for cell in topology.cells if topology else ():
        # Negative sizes stand for small, large and any.
        if (cell.pagesize or 0) > 0 and cell.memory * units.Ki % cell.pagesize:
            raise _Unschedulable(
                f'{cell.memory} MB in a NUMA node is not a whole number of '
                f'{cell.pagesize} KiB pages.',
                causes.Cause(
                    'hw:mem_page_size',
                    'ram$',
                    'Change the RAM or the page size.',
                ),
            )
    return topology


def _check_resources(flavor: Any, image: Any) -> None:
    request = scheduler_utils.ResourceRequest.from_request_spec(
        objects.RequestSpec(flavor=flavor, image=image, is_bfv=False)
    )
    query = parse.parse_qs(request.to_querystring())
    if not any(name.startswith('resources') for name in query):
        raise _Unschedulable(
            'The flavor asks for no resource at all.',
            causes.Cause(
                'resources',
                'disk$|ephemeral$|swap$|pci_passthrough:alias',
                'Ask for one, such as resources:CUSTOM_BAREMETAL=1.',
            ),
        )
    for name in query:
        group = name.removeprefix('required')
        if group != name and f'resources{group}' not in query:
            raise _Unschedulable(
                f'Placement refuses the request group {group!r}, which has '
                f'traits and no resources.',
                causes.Cause(
                    f'trait{group}:',
                    f'resources{group}:',
                    'Ask for a resource in that group.',
                ),
            )
    if request.get_num_of_suffixed_groups() > 1 and not request.group_policy:
        raise _Unschedulable(
            'Placement refuses several request groups with no group_policy.',
            causes.Cause(
                'resources[^:]',
                'group_policy',
                'Set group_policy to none or isolate.',
            ),
        )


def _check_aliases(flavor: Any, image: Any) -> None:
    pci_request.get_pci_requests_from_flavor(flavor)


# Each check, and the start of the keys for which it can fail.
_CHECKS: dict[_Check, str] = {
    _check_numa: NUMA_KEYS,
    check_cpu_topology: r'hw:cpu_(max_)?(sockets|cores|threads)',
    hardware.get_vtpm_constraint: 'hw:tpm_',
    _check_aliases: 'pci_passthrough:alias',
    _check_resources: 'resources|trait[^:]',
}
# These fail only where the flavor and the image disagree.
_IMAGE_CHECKS: dict[_Check, str] = {
    hardware.get_mem_encryption_constraint: 'hw:mem_encryption',
    hardware.get_number_of_serial_ports: 'hw:serial_port_count',
    hardware.get_packed_virtqueue_constraint: 'hw:virtio_packed_ring',
    hardware.get_pci_numa_policy_constraint: 'hw:pci_numa_affinity_policy',
    hardware.get_pmu_constraint: 'hw:pmu',
    hardware.get_secure_boot_constraint: 'os:secure_boot',
    hardware.get_vif_multiqueue_constraint: 'hw:vif_multiqueue_enabled',
}


def make_flavor(sizes: Mapping[str, int], specs: Mapping[str, str]) -> Any:
    return objects.Flavor(
        name='this',
        vcpus=sizes['vcpus'],
        memory_mb=sizes['ram'],
        root_gb=sizes.get('disk', 0),
        ephemeral_gb=sizes.get('ephemeral', 0),
        swap=sizes.get('swap', 0),
        extra_specs=specs,
    )


class Examination:
    """The problems that one flavor's specs have in combination.

    :param sizes: Those of ``vcpus``, ``ram`` and the disks' sizes that are
        known.
    :param specs: The specs whose values are known and valid.
    :param unknown: The names of the other sizes and specs.
    :param image: An ``ImageMeta``. By default it has no properties.
    :param has_aliases: Whether the cloud's ``[pci] alias`` is configured here.
    """

    def __init__(
        self,
        sizes: Mapping[str, int],
        specs: Mapping[str, str],
        unknown: Collection[str] = (),
        image: Any = None,
        has_aliases: bool = True,
    ) -> None:
        self._specs = dict(specs)
        self._unknown = set(unknown)
        self._has_image = image is not None
        self._image = image or objects.ImageMeta(
            name='any', properties=objects.ImageMetaProps()
        )
        self._checks = _CHECKS | (_IMAGE_CHECKS if self._has_image else {})
        if not has_aliases:
            del self._checks[_check_aliases]
        if not self._has_image:
            # Memory encryption needs image properties, so it would fail here.
            self._set_aside(self._keys('hw:mem_encryption'))
        # In place of an unknown size, one that divides into nodes and pages.
        nodes = int(specs.get('hw:numa_nodes', 1))
        self._sizes = {'vcpus': nodes, 'ram': nodes * units.Mi, **sizes}

    def findings(self) -> Iterator[checks.Finding]:
        if self._sizes['vcpus'] > MAX_VCPUS:
            problem = (
                f'The specs of a flavor with over {MAX_VCPUS} vCPUs are not '
                f'checked in combination.'
            )
            yield checks.Finding(checks.Kind.COMBINATION, 'vcpus', problem)
            return
        reported = set()
        for check, keys in self._checks.items():
            for finding in self._run(check, keys):
                if finding.problem not in reported:
                    reported.add(finding.problem)
                    yield finding

    def _run(self, check: _Check, keys: str) -> Iterator[checks.Finding]:
        all_keys = self._specs.keys() | self._unknown
        while self._has_image or self._keys(keys):
            try:
                result = check(
                    make_flavor(self._sizes, self._specs), self._image
                )
            except (
                _Unschedulable,
                exception.NovaException,
                OverflowError,
                ValueError,
            ) as exc:
                problem, cause = _describe(exc, keys)
            else:
                if check is _check_numa:
                    may_have = bool(result) or self._is_unknown(_TOPOLOGY_KEYS)
                    yield from ignored.numa_nodes(all_keys, may_have)
                return
            at_fault = self._keys(cause.keys)
            if not self._is_unknown(cause.keys, cause.also_reads):
                yield checks.Finding(
                    checks.Kind.COMBINATION,
                    ', '.join(at_fault) or 'image',
                    problem,
                    cause.fix,
                    unbootable=True,
                )
            if not at_fault:
                return
            self._set_aside(at_fault)

    def _keys(self, pattern: str) -> list[str]:
        return sorted(filter(re.compile(pattern).match, self._specs))

    def _is_unknown(self, *patterns: str | None) -> bool:
        return any(
            re.match(pattern, name)
            for pattern in filter(None, patterns)
            for name in self._unknown
        )

    def _set_aside(self, keys: Iterable[str]) -> None:
        for key in keys:
            del self._specs[key]
            self._unknown.add(key)


def _describe(error: Exception, keys: str) -> tuple[str, causes.Cause]:
    """Return a problem and its cause, which is by default all of some keys."""
    if isinstance(error, _Unschedulable):
        return str(error), error.cause
    if isinstance(error, exception.NovaException):
        return causes.sentence(error), causes.of(error) or causes.Cause(keys)
    return f'Nova cannot work with these numbers: {error}', causes.Cause(keys)
