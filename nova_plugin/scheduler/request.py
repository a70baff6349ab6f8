"""A request, as the scheduler's request filters leave it for Placement."""

import collections
from collections.abc import Callable, Iterable, Iterator
import dataclasses
import functools
from typing import Any

import nova.conf
from nova.scheduler import request_filter
from nova.scheduler import utils
import os_traits

from nova_plugin.scheduler import requirements
from nova_plugin.scheduler import sources

CONF = nova.conf.CONF

# What each request filter's aggregates stand for, and the fix.
_AGGREGATE_SOURCES = {
    request_filter.map_az_to_placement_aggregate: (
        'the availability zone',
        'Choose another zone, or add a host to the aggregate.',
    ),
    request_filter.require_tenant_aggregate: (
        "the project's filter_tenant_id",
        'Add a host to the aggregate, or the project to another aggregate.',
    ),
    request_filter.isolate_aggregates: (
        '[scheduler] enable_isolated_aggregate_filtering',
        "Require each trait in the aggregate's metadata, in the flavor or the "
        'image.',
    ),
}


class Request:
    def __init__(self, context: Any, host_manager: Any, spec: Any) -> None:
        self._context = context
        self._host_manager = host_manager
        #: The ``RequestSpec``.
        self.spec = spec
        #: The names of the request filters that applied.
        self.filters_run: list[str] = []
        #: The request filter that is running, or that has failed.
        self.current_filter: str | None = None
        # The request filter that added each trait and each aggregate.
        self._added_by: dict[str, Callable[[Any, Any], bool]] = {}
        self._aggregates: list[tuple[list[str], Any]] = []
        self.sources = sources.Sources(context, spec, self._added_by)

    def run_filters(self) -> None:
        """Do as ``process_reqspec`` does, and note what each filter adds."""
        for function in request_filter.ALL_REQUEST_FILTERS:
            if function is request_filter.require_image_type_support and (
                'disk_format' not in self.spec.image
            ):
                continue
            self.current_filter = function.__name__
            before = self._aggregate_sets()
            if function(self._context, self.spec):
                self.filters_run.append(function.__name__)
            for trait in self.spec.root_required | self.spec.root_forbidden:
                self._added_by.setdefault(trait, function)
            for uuids in self._aggregate_sets() - before:
                self._aggregates.append((uuids.split(','), function))
        self.current_filter = None

    @functools.cached_property
    def queries(self) -> list[Any]:
        """The scheduler's query of Placement, and any second one.

        The second is for hosts that report the CPUs that they pin as VCPU.
        """
        make = functools.partial(
            utils.resources_from_request_spec,
            *(self._context, self.spec, self._host_manager),
        )
        first = make(enable_pinning_translate=True)
        if (
            first.cpu_pinning_requested
            and not CONF.workarounds.disable_fallback_pcpu_query
        ):
            return [first, make(enable_pinning_translate=False)]
        return [first]

    def requirements_of(self, query: Any) -> list[requirements.Requirement]:
        """Return what a query requires, but for the host's being enabled."""
        return [
            *self._memberships(),
            *demands_of(query),
            *_traits(self.spec.root_required, self.spec.root_forbidden),
            *_unnamed_groups_traits(query),
        ]

    def _aggregate_sets(self) -> collections.Counter[str]:
        """Return each required or forbidden set, as UUIDs and commas."""
        destination = self.spec.requested_destination
        if not destination:
            return collections.Counter()
        return collections.Counter(
            [
                *(destination.aggregates or ()),
                *(destination.forbidden_aggregates or ()),
            ]
        )

    def _memberships(self) -> Iterator[requirements.Membership]:
        names = {
            aggregate.uuid: aggregate.name
            for aggregate in list(self._host_manager.aggs_by_id.values())
        }
        for uuids, function in self._aggregates:
            yield requirements.Membership(
                frozenset(uuids),
                tuple(sorted(names.get(uuid, uuid) for uuid in uuids)),
                function is request_filter.isolate_aggregates,
                *_AGGREGATE_SOURCES.get(
                    function,
                    (function.__name__, 'Add a host to the aggregate.'),
                ),
            )


def demands_of(query: Any) -> list[requirements.Demand]:
    counts = collections.Counter(
        _demand(query, suffix, name)
        for suffix, group in query._rg_by_id.items()
        for name in group.resources
    )
    return [
        dataclasses.replace(demand, count=count)
        for demand, count in counts.items()
    ]


def _demand(query: Any, suffix: str | None, name: str) -> requirements.Demand:
    group = query._rg_by_id[suffix]
    amount = group.resources[name]
    if not suffix:
        traits = tuple(_unnamed_groups_traits(query))
        return requirements.Demand(name, amount, group_traits=traits)
    return requirements.Demand(
        name,
        amount,
        frozenset(group.required_traits),
        frozenset(group.forbidden_traits),
        is_isolated=query.group_policy == 'isolate',
        beside=frozenset(group.resources) - {name},
    )


def _unnamed_groups_traits(query: Any) -> Iterator[requirements.Trait]:
    if group := query._rg_by_id.get(None):
        yield from _traits(
            group.required_traits, group.forbidden_traits, group.resources
        )


def _traits(
    required: set[str], forbidden: set[str], classes: Iterable[str] = ()
) -> Iterator[requirements.Trait]:
    for names, is_forbidden in (required, False), (forbidden, True):
        for name in sorted(names - {os_traits.COMPUTE_STATUS_DISABLED}):
            yield requirements.Trait(name, is_forbidden, frozenset(classes))
