"""Saying why a host filter rejects a host."""

from collections.abc import Callable, Sequence
import re
from typing import Any

from nova_plugin.extra_specs import combinations
from nova_plugin.scheduler import host_filters
from nova_plugin.scheduler import host_states
from nova_plugin.scheduler import reasons
from nova_plugin.scheduler import requirements
from nova_plugin.scheduler.reasons import Kind
from nova_plugin.scheduler.reasons import Reason
from nova_plugin.scheduler.sources import Sources

_ALIAS = 'pci_passthrough:alias'
# How a host falls short for each of Nova's filters, and the fix.
_MEANINGS = {
    'AggregateImagePropertiesIsolation': (
        "an aggregate's metadata asks for another image property",
        "Change the image's property, or the aggregate's.",
    ),
    'AggregateInstanceExtraSpecsFilter': (
        'no aggregate of theirs has such metadata',
        'Add a host to an aggregate that has it. This filter reads every key '
        'that has no namespace too.',
    ),
    'AggregateMultiTenancyIsolation': (
        'their filter_tenant_id is for other projects',
        "Add the project to an aggregate's filter_tenant_id.",
    ),
    'AggregateNumInstancesFilter': (
        'they have as many servers as max_instances_per_host allows',
        requirements.FULL_FIX,
    ),
    'AggregateTypeAffinityFilter': (
        'their instance_type is for other flavors',
        "Add the flavor's name to an aggregate's instance_type.",
    ),
    'ComputeCapabilitiesFilter': (
        'they have no such capability',
        "Change the extra spec, or a bare metal node's capabilities.",
    ),
    'ImagePropertiesFilter': (
        'their hypervisor is of another kind',
        "Change the image's property, or add a host that matches it.",
    ),
    'IsolatedHostsFilter': (
        'an isolated host and an isolated image go only with each other',
        'See [filter_scheduler] isolated_hosts and isolated_images.',
    ),
    'NumInstancesFilter': (
        'they have as many servers as max_instances_per_host allows',
        requirements.FULL_FIX,
    ),
    **dict.fromkeys(
        ('AggregateIoOpsFilter', 'IoOpsFilter'),
        (
            'they are as busy as max_io_ops_per_host allows',
            'Wait for their builds and migrations to end.',
        ),
    ),
}


def explain(
    host_filter: Any, host: Any, spec: Any, sources: Sources, kind: Kind
) -> Reason:
    """Return the reason why a filter rejects a host in some state."""
    if isinstance(host_filter, host_filters.HostMapping):
        return Reason(
            Kind.UNAVAILABLE,
            'host mapping',
            'these hosts are not mapped to a cell, so a server sent to one '
            'fails.',
            'Run "nova-manage cell_v2 discover_hosts".',
        )
    if isinstance(host_filter, host_filters.CpuTopology):
        return Reason(
            kind,
            'CPU topology',
            f'the hypervisor would refuse: {host_filter.problem}',
            'Raise one of the limits.',
            _matching(sources, r'hw:cpu_max_'),
        )
    if isinstance(host_filter, host_filters.PCI):
        return _devices(spec, kind)
    if isinstance(host_filter, host_filters.NUMA | host_filters.NumaClaim):
        return _numa(host, spec, sources, kind)
    return _by_trial(host_filter, host, spec, sources, kind)


def _by_trial(
    host_filter: Any, host: Any, spec: Any, sources: Sources, kind: Kind
) -> Reason:
    """Find the fields and the aggregates at fault, for any site's filter."""

    def passes(request: Any, aggregates: Sequence[Any]) -> bool:
        state = host_states.unbound(host)
        state.aggregates = aggregates
        try:
            return not host_filters.run([host_filter], [state], request)
        except host_filters.Crashed:
            return False

    fields = _at_fault(
        list(sources.fields),
        lambda some: passes(sources.with_only(some), host.aggregates),
    )
    aggregates = _at_fault(host.aggregates, lambda some: passes(spec, some))
    name = host_filters.name_of(host_filter)
    meaning, fix = _MEANINGS.get(
        name, (None, "See the scheduler's debug log.")
    )
    problem = f'{name} rejects these hosts'
    if aggregates:
        names = sorted(aggregate.name for aggregate in aggregates)
        problem += f', in the aggregate {reasons.listed(names)},'
    if fields:
        values = (f'{field}={sources.fields[field]}' for field in fields)
        problem += f' for {reasons.listed(values)}'
    problem = problem.rstrip(',') + (f': {meaning}.' if meaning else '.')
    return Reason(kind, name, problem, fix, tuple(fields))


def _at_fault(
    suspects: Sequence[Any], passes: Callable[[tuple[Any, ...]], bool]
) -> list[Any]:
    """Return the suspects that fail alone, if a trial with none passes."""
    if not (suspects and passes(())):
        return []
    return [suspect for suspect in suspects if not passes((suspect,))]


def _devices(spec: Any, kind: Kind) -> Reason:
    asked = f'{_ALIAS} asks for {spec.flavor.extra_specs.get(_ALIAS)}'
    problem, fix = {
        Kind.NEVER: (
            'these hosts have too few such PCI devices',
            'Ask for fewer, or compare the alias with [pci] device_spec.',
        ),
        Kind.FULL: (
            'too few such PCI devices are free just now',
            requirements.FULL_FIX,
        ),
        Kind.DIRTY: (
            'the devices are there, but dirty, quarantined or retired',
            requirements.DIRTY_FIX,
        ),
    }[kind]
    name = host_filters.PCI.__name__
    return Reason(kind, name, f'{problem}; {asked}.', fix, (_ALIAS,))


def _numa(host: Any, spec: Any, sources: Sources, kind: Kind) -> Reason:
    if kind is Kind.DIRTY:
        return _devices(spec, kind)
    wanted = spec.numa_topology.cells if spec.numa_topology else []
    nodes = host.numa_topology.cells if host.numa_topology else []
    page_sizes = {
        pages.size_kb
        for node in nodes
        for pages in node.mempages
        if pages.total
    }
    page_size = max((cell.pagesize or 0 for cell in wanted), default=0)
    keys = f'{combinations.NUMA_KEYS}|{_ALIAS}|hw:pci_numa'
    if not nodes:
        lack, fix = 'no NUMA topology', 'Add a host that has one.'
    elif len(nodes) < len(wanted):
        keys = 'hw:numa_nodes'
        lack = f'only {len(nodes)} of the {len(wanted)} NUMA nodes needed'
        fix = f'Ask for at most {len(nodes)}.'
    elif page_size > 0 and page_size not in page_sizes:
        keys = 'hw:mem_page_size'
        lack = f'no pages of {page_size} KiB'
        fix = 'Reserve such pages on a host, or ask for another size.'
    else:
        cpus = max((len(cell.total_cpus) for cell in wanted), default=0)
        memory = max((cell.memory for cell in wanted), default=0)
        lack = f'no room in their NUMA nodes for {cpus} CPUs and {memory} MB'
        if spec.pci_requests.requests:
            lack += ' beside the PCI devices'
        fix = 'Spread it over more NUMA nodes, or make it smaller.'
        if kind is Kind.FULL:
            lack, fix = f'{lack} just now', requirements.FULL_FIX
    fields = _matching(sources, keys)
    problem = f'these hosts have {lack}; {reasons.asks(fields)} for that.'
    return Reason(kind, host_filters.NUMA.__name__, problem, fix, fields)


def _matching(sources: Sources, keys: str) -> tuple[str, ...]:
    """Return the extra specs that match, and the image's equivalents."""
    return tuple(
        field
        for field in sources.fields
        if re.match(keys, field.replace("the image's hw_", 'hw:'))
    )
