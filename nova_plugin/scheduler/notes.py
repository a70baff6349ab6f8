"""What the scheduler's settings make of a flavor, beside the verdict."""

from collections.abc import Iterator

from nova.scheduler.filters import aggregate_instance_extra_specs
from nova.scheduler.filters import compute_capabilities_filter

from nova_plugin.scheduler import host_filters
from nova_plugin.scheduler.dry_run import DryRun

# The start of the keys that select hosts only through each filter.
_KEYS_BY_FILTER = {
    aggregate_instance_extra_specs.AggregateInstanceExtraSpecsFilter: (
        'aggregate_instance_extra_specs:',
    ),
    compute_capabilities_filter.ComputeCapabilitiesFilter: (
        'capabilities:',
        'hw:maxphysaddr_bits',
    ),
}


def of(run: DryRun) -> Iterator[dict[str, str | None]]:
    for filter_class, prefixes in _KEYS_BY_FILTER.items():
        if run.filters.is_enabled(filter_class):
            continue
        for key in sorted(run.spec.flavor.extra_specs):
            if key.startswith(prefixes):
                yield _note(
                    key,
                    f'this does nothing to choose a host here, because '
                    f'{filter_class.__name__} is not enabled.',
                    _enable(filter_class),
                )
    if not run.accepted:
        return
    for claim in run.filters.claims:
        is_pci = isinstance(claim, host_filters.PCI)
        filter_class = host_filters.PCI if is_pci else host_filters.NUMA
        yield _note(
            None,
            f'{filter_class.__name__} is not enabled, so the scheduler may '
            f'choose a host that then refuses the server.',
            _enable(filter_class),
        )
    if run.counts_dirty_devices:
        yield _note(
            None,
            'The scheduler counts dirty devices as free, so it may choose a '
            'host that then refuses the server.',
            'Set [filter_scheduler] pci_in_placement = true.',
        )
    if any(
        isinstance(host_filter, host_filters.HostMapping)
        for host_filter in run.rejected.values()
    ):
        yield _note(
            None,
            'The scheduler may choose a host that is not mapped to a cell, '
            'and the server would then fail.',
            'Run "nova-manage cell_v2 discover_hosts".',
        )
    if run.is_truncated:
        yield _note(
            None,
            'Placement may have more candidates than the scheduler asks for, '
            'so other hosts may have room too.',
            'See [scheduler] max_placement_results.',
        )


def _enable(filter_class: type) -> str:
    return (
        f'Add {filter_class.__name__} to [filter_scheduler] enabled_filters.'
    )


def _note(key: str | None, problem: str, fix: str) -> dict[str, str | None]:
    return {'key': key, 'problem': problem, 'fix': fix}
