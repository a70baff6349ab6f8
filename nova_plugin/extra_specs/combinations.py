"""What Nova would say of a whole flavor at boot, by asking Nova's own code.

The image is taken to have no properties, though a real one could mend a flavor
or break it. So these findings are advice.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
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

#: Nova's code builds sets of vCPUs, so a larger flavor is not put to it.
MAX_VCPUS = 4096

# Nova tries every topology within a flavor's limits.
_MAX_TOPOLOGIES = 100_000
_PINNING = 'hw:cpu_policy=dedicated'
_FIXES = {
    exception.BadRequirementEmulatorThreadsPolicy: f'Set {_PINNING}.',
    exception.CPUThreadPolicyConfigurationInvalid: f'Set {_PINNING}.',
    exception.RealtimeConfigurationInvalid: f'Set {_PINNING}.',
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
    """Nova would take the request, and then find no host for it."""


def _numa(flavor: Any, image: Any) -> None:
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


def _topology(flavor: Any, image: Any) -> None:
    _, most = hardware.get_cpu_topology_constraints(flavor, image)
    limits = (most.sockets, most.cores, most.threads)
    # A limit that can take all of the vCPUs always leaves a topology.
    if max(limits) < flavor.vcpus and math.prod(limits) <= _MAX_TOPOLOGIES:
        hardware.get_best_cpu_topology(flavor, image)


def _resources(flavor: Any, image: Any) -> None:
    request = scheduler_utils.ResourceRequest.from_request_spec(
        objects.RequestSpec(flavor=flavor, image=image, is_bfv=False)
    )
    query = parse.parse_qs(request.to_querystring())
    if not any(x.startswith('resources') for x in query):
        raise _Unschedulable(
            'It asks for no resource at all.',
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


# Each check, and the keys that it reads.
_CHECKS: dict[Callable[[Any, Any], object], str] = {
    _numa: (
        r'hw:(cpu_(policy|thread_policy|realtime|dedicated)|emulator|numa_'
        r'|mem_page_size|locked_memory|pmem)|resources\d*:[PV]CPU'
        r'|trait\d*:HW_CPU_HYPERTHREADING'
    ),
    _topology: r'hw:cpu_(max_)?(sockets|cores|threads)',
    hardware.get_vtpm_constraint: r'hw:tpm_',
    lambda flavor, _: pci_request.get_pci_requests_from_flavor(flavor): (
        r'pci_passthrough:'
    ),
    _resources: r'resources|trait|group_policy',
}


def examine(
    sizes: Mapping[str, int],
    specs: Mapping[str, str],
    faulty: Collection[str],
) -> Iterator[checks.Finding]:
    """Yield what is wrong with the specs together.

    :param sizes: ``vcpus`` and ``ram``, and any of the disks' sizes.
    :param faulty: The keys whose values are bad. What reads one is skipped,
        since its finding could only repeat that or mislead.
    """
    if sizes['vcpus'] > MAX_VCPUS:
        problem = f'A flavor of over {MAX_VCPUS} vCPUs is not checked whole.'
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
            x: y
            for x, y in specs.items()
            # Memory encryption makes demands of the image alone.
            if x not in faulty and not x.startswith('hw:mem_encryption')
        },
    )
    image = objects.ImageMeta(name='any', properties=objects.ImageMetaProps())
    said = set()
    for check, pattern in _CHECKS.items():
        keys = sorted(x for x in specs if re.match(pattern, x))
        if not keys or any(x in faulty for x in keys):
            continue
        try:
            check(flavor, image)
        except _Unschedulable as exc:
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
        if problem not in said:
            said.add(problem)
            yield checks.Finding(
                checks.Kind.COMBINATION, ', '.join(keys), problem, fix
            )
