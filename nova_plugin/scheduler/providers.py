"""What Placement knows of the hosts, read in as few requests as will do.

Placement has no list of every inventory. The nearest thing is the summaries
that come with allocation candidates, which leave out a tree that has no room.
"""

import collections
from collections.abc import Callable, Collection, Mapping
import functools
from typing import Any, NamedTuple
from urllib import parse

from nova_plugin import compat

_SHARING_TRAIT = 'MISC_SHARES_VIA_AGGREGATE'


class Refused(Exception):
    """Placement finds a request invalid, as when it has an unknown trait."""


class Stock(NamedTuple):
    #: What is not reserved, multiplied by the allocation ratio.
    capacity: int
    used: int

    @property
    def free(self) -> int:
        return max(self.capacity - self.used, 0)


class Providers:
    """A reading of Placement for one request. Providers go by their UUIDs.

    :param get: Returns the body at a path of Placement's, or raises Refused.
    :param summaries: The provider summaries that are known already.
    """

    def __init__(
        self, get: Callable[[str], Any], summaries: Mapping[str, Any]
    ) -> None:
        self._get = functools.cache(get)
        self._summaries: dict[str, Any] = {}
        self._trees: dict[str, list[str]] = collections.defaultdict(list)
        self._add_summaries(summaries)
        self._has_all_summaries = False
        self._alike: dict[frozenset[tuple[str, int]], str] = {}
        self._matching = functools.cache(self._list)

    def of_host(self, root: str) -> list[str]:
        """Return a host's own providers, and those that share with it."""
        if root not in self._trees and not self._has_all_summaries:
            self._summarize_all()
        own = self._trees.get(root) or self._all_trees.get(root, [])
        return [*own, *self.shared_with(root)]

    def shared_with(self, root: str) -> list[str]:
        return [
            provider
            for provider in self.with_trait(_SHARING_TRAIT)
            if provider != root
            and root in self.in_aggregates(self._aggregates_of(provider))
        ]

    def with_trait(self, trait: str) -> frozenset[str]:
        return self._matching(required=trait)

    def in_aggregates(self, aggregates: Collection[str]) -> frozenset[str]:
        if not aggregates:
            return frozenset()
        return self._matching(member_of=f'in:{",".join(sorted(aggregates))}')

    def trait_names(self, in_use: bool) -> list[str]:
        query = '?associated=true' if in_use else ''
        return list(self._get(f'/traits{query}')['traits'])

    def has_class(self, provider: str, name: str) -> bool:
        return name in self.classes(provider)

    def classes(self, provider: str) -> Collection[str]:
        if provider in self._summaries:
            return list(self._summaries[provider]['resources'])
        return list(self._inventories(provider))

    def stock(self, provider: str, name: str) -> Stock:
        if provider in self._summaries:
            summary = self._summaries[provider]['resources'][name]
            return Stock(summary['capacity'], summary['used'])
        inventory = self._inventories(provider)[name]
        unreserved = inventory['total'] - inventory['reserved']
        return Stock(
            int(unreserved * inventory['allocation_ratio']),
            self._detail(provider, 'usages').get(name, 0),
        )

    def size(self, provider: str, name: str) -> int:
        """Return the capacity, as it is when none of it is held back.

        An inventory that is wholly reserved is held back only for a time: it
        is a one-time-use device, or a bare metal node in use or in cleaning.
        """
        if capacity := self.stock(provider, name).capacity:
            return capacity
        if self.is_one_time_use(provider):
            return 1
        inventory = self._inventories(provider).get(name)
        if not inventory:
            return 0
        return int(inventory['total'] * inventory['allocation_ratio'])

    def is_one_time_use(self, provider: str) -> bool:
        return provider in self.with_trait(compat.ONE_TIME_USE_TRAIT)

    def has_room(self, provider: str, name: str, amount: int) -> bool:
        """Say whether Placement would allocate an amount now."""
        return provider in self._matching(resources=f'{name}:{amount}')

    def largest_allocation(self, provider: str, name: str, amount: int) -> int:
        """Return the most, up to an amount, that one allocation could have."""
        if self.has_room(provider, name, amount):
            return amount
        amount = min(amount, self.size(provider, name))
        if amount <= 1 and not self.stock(provider, name).free:
            # Only a lack of room can be the matter, so nothing more is read.
            return amount
        inventory = self._inventories(self._first_alike(provider)).get(name)
        if not inventory:
            return 0
        amount = min(amount, inventory['max_unit'])
        amount -= amount % inventory['step_size']
        return amount if amount >= inventory['min_unit'] else 0

    def _first_alike(self, provider: str) -> str:
        """Return a provider that has this one's limits on an allocation.

        They take a request for each provider. Those that have the same
        capacity of every class are the same hardware, configured alike.
        """
        capacities = frozenset(
            (name, self.size(provider, name))
            for name in self.classes(provider)
        )
        return self._alike.setdefault(capacities, provider)

    def _summarize_all(self) -> None:
        self._has_all_summaries = True
        # Nearly every hypervisor has room for this.
        body = self._get('/allocation_candidates?resources=MEMORY_MB:1')
        self._add_summaries(body['provider_summaries'])

    def _add_summaries(self, summaries: Mapping[str, Any]) -> None:
        for provider, summary in summaries.items():
            if self._summaries.setdefault(provider, summary) is summary:
                self._trees[summary['root_provider_uuid']].append(provider)

    @functools.cached_property
    def _all_trees(self) -> dict[str, list[str]]:
        trees = collections.defaultdict(list)
        for provider in self._get('/resource_providers')['resource_providers']:
            trees[provider['root_provider_uuid']].append(provider['uuid'])
        return trees

    def _list(self, **query: str) -> frozenset[str]:
        try:
            body = self._get(f'/resource_providers?{parse.urlencode(query)}')
        except Refused:
            # No provider can have a trait or a class that does not exist.
            return frozenset()
        return frozenset(item['uuid'] for item in body['resource_providers'])

    def _inventories(self, provider: str) -> Any:
        return self._detail(provider, 'inventories')

    def _aggregates_of(self, provider: str) -> Any:
        return self._detail(provider, 'aggregates')

    def _detail(self, provider: str, name: str) -> Any:
        try:
            return self._get(f'/resource_providers/{provider}/{name}')[name]
        except Refused:
            # The provider has just been deleted.
            return {}
