"""Checking a whole flavor, with the code that Nova runs when a server boots.

The checks assume an image with no properties. A real image could make the
flavor work or make it fail, so these findings are only advice.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
import itertools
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

from nova_plugin.extra_specs import checks

#: Nova builds sets of vCPUs in memory, so a larger flavor is not checked.
MAX_VCPUS = 4096

# Nova tries every topology within a flavor's limits.
_MAX_TOPOLOGIES = 100_000
_DEDICATED_POLICY = 'hw:cpu_policy=dedicated'
_FIXES = {
    exception.BadRequirementEmulatorThreadsPolicy: f'Set {_DEDICATED_POLICY}.',
    exception.CPUThreadPolicyConfigurationInvalid: f'Set {_DEDICATED_POLICY}.',
    exception.RealtimeConfigurationInvalid: f'Set {_DEDICATED_POLICY}.',
    exception.RequiredMixedInstancePolicy: 'Set hw:cpu_policy=mixed.',
    exception.RequiredMixedOrRealtimeCPUMask: (
        'Set one of hw:cpu_dedicated_mask and hw:cpu_realtime_mask.'
    ),
    exception.LockMemoryForbidden: 'Set hw:mem_page_size.',
    exception.ImageNUMATopologyAsymmetric: (
        'Choose a hw:numa_nodes that divides both the vCPUs and the RAM.'
    ),
    exception.ImageNUMATopologyIncomplete: (
        'Set hw:numa_cpus.N and hw:numa_mem.N for every node, from 0.'
    ),
    exception.ImageVCPULimitsRangeImpossible: 'Raise one of the limits.',
    exception.PciRequestAliasNotDefined: "Add it to the API's [pci] alias.",
}


class _Unschedulable(Exception):
    """Nova would accept the request, and then find no host for it."""


class _Ignored(Exception):
    """Nova would boot the flavor as if it lacked some of its specs."""


def _check_numa(flavor: Any, image: Any) -> None:
    topology = hardware.numa_get_constraints(flavor, image)
    for cell in topology.cells if topology else ():
        if not cell.pagesize or cell.pagesize < 0:
            continue
        memory = cell.memory * units.Ki
        pages = objects.NUMAPagesTopology(
            size_kb=cell.pagesize, total=memory, used=0, reserved=0
        )
        host = objects.NUMACell(mempages=[pages])
        if not host.can_fit_pagesize(cell.pagesize, memory):
            raise _Unschedulable(
                f'{cell.memory} MB in a NUMA node is not a whole number of '
                f'{cell.pagesize} KiB pages.',
                'Change the RAM or the page size.',
            )
    if ignored := _ignored_numa_keys(flavor.extra_specs, bool(topology)):
        raise _Ignored(
            f'Nova ignores {", ".join(ignored)}.',
            'Set hw:numa_nodes, and number the nodes from 0 with no gap.',
        )


def _ignored_numa_keys(specs: Mapping[str, str], has_numa: bool) -> list[str]:
    """Return the keys of NUMA nodes that Nova never reads."""
    ignored: set[str] = set()
    for prefix in ('hw:numa_cpus.', 'hw:numa_mem.'):
        given = {key for key in specs if key.startswith(prefix)}
        numbered = (f'{prefix}{node}' for node in itertools.count())
        read = itertools.takewhile(given.__contains__, numbered)
        ignored |= given.difference(read if has_numa else ())
    return sorted(ignored)


def _check_cpu_topology(flavor: Any, image: Any) -> None:
    _, maximum = hardware.get_cpu_topology_constraints(flavor, image)
    limits = (maximum.sockets, maximum.cores, maximum.threads)
    # If one limit allows all of the vCPUs, there is always a valid topology.
    if max(limits) < flavor.vcpus and math.prod(limits) <= _MAX_TOPOLOGIES:
        hardware.get_best_cpu_topology(flavor, image)


def _check_resources(flavor: Any, image: Any) -> None:
    request = scheduler_utils.ResourceRequest.from_request_spec(
        objects.RequestSpec(flavor=flavor, image=image, is_bfv=False)
    )
    query = parse.parse_qs(request.to_querystring())
    if not any(name.startswith('resources') for name in query):
        raise _Unschedulable(
            'The flavor asks for no resource at all.',
            'Ask for one, such as resources:CUSTOM_BAREMETAL=1.',
        )
    for name in query:
        group = name.removeprefix('required')
        if group != name and f'resources{group}' not in query:
            raise _Unschedulable(
                f'Placement refuses the request group {group!r}, which has '
                f'traits and no resources.',
                'Ask for a resource in that group.',
            )
    if request.get_num_of_suffixed_groups() > 1 and not request.group_policy:
        raise _Unschedulable(
            'Placement refuses several request groups with no group_policy.',
            'Set group_policy to none or isolate.',
        )


# Each check, and a pattern for the start of the keys that it reads.
_CHECKS: dict[Callable[[Any, Any], object], str] = {
    _check_numa: (
        r'hw:(cpu_(policy|thread_policy|realtime|dedicated)|emulator|numa_'
        r'|mem_page_size|locked_memory|pmem)|resources\d*:[PV]CPU'
        r'|trait\d*:HW_CPU_HYPERTHREADING'
    ),
    _check_cpu_topology: r'hw:cpu_(max_)?(sockets|cores|threads)',
    hardware.get_vtpm_constraint: r'hw:tpm_',
    lambda flavor, _: pci_request.get_pci_requests_from_flavor(flavor): (
        r'pci_passthrough:'
    ),
    _check_resources: r'resources|trait|group_policy',
}


def examine(
    sizes: Mapping[str, int],
    specs: Mapping[str, str],
    invalid_keys: Collection[str],
) -> Iterator[checks.Finding]:
    """Yield the problems that the specs have in combination.

    :param sizes: ``vcpus`` and ``ram``, and any of the disks' sizes.
    :param invalid_keys: The keys whose values are invalid. A check that reads
        one is skipped, since it could only repeat the error or mislead.
    """
    if sizes['vcpus'] > MAX_VCPUS:
        problem = (
            f'The specs of a flavor with over {MAX_VCPUS} vCPUs are not '
            f'checked in combination.'
        )
        yield checks.Finding(checks.Kind.COMBINATION, 'vcpus', problem)
        return
    flavor = objects.Flavor(
        name='this',
        vcpus=sizes['vcpus'],
        memory_mb=sizes['ram'],
        root_gb=sizes.get('disk', 0),
        ephemeral_gb=sizes.get('ephemeral', 0),
        swap=sizes.get('swap', 0),
        extra_specs={
            key: value
            for key, value in specs.items()
            if key not in invalid_keys
            # Memory encryption needs image properties, so it would fail here.
            and not key.startswith('hw:mem_encryption')
        },
    )
    image = objects.ImageMeta(name='any', properties=objects.ImageMetaProps())
    reported = set()
    for check, pattern in _CHECKS.items():
        keys = sorted(key for key in specs if re.match(pattern, key))
        if not keys or any(key in invalid_keys for key in keys):
            continue
        try:
            check(flavor, image)
        except (_Ignored, _Unschedulable) as exc:
            problem, fix = exc.args
        except exception.NovaException as exc:
            problem, fix = (
                f'{exc.format_message().rstrip(".")}.',
                _FIXES.get(type(exc)),
            )
        except (OverflowError, ValueError) as exc:
            problem, fix = f'Nova cannot work with these numbers: {exc}', None
        else:
            continue
        if problem not in reported:
            reported.add(problem)
            yield checks.Finding(
                checks.Kind.COMBINATION, ', '.join(keys), problem, fix
            )
