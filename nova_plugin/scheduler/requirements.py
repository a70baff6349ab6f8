"""What a request requires of a host's providers, and why a host falls short.

Placement decides which hosts are candidates. This only finds the words for its
decision, and so is consulted only when no host can take the server, or to
count. A host goes by the UUID of its root provider.
"""

import abc
from collections.abc import Callable, Collection, Iterable, Sequence
import dataclasses

import os_resource_classes
import os_traits

from nova_plugin.extra_specs import spelling
from nova_plugin.scheduler import reasons
from nova_plugin.scheduler.providers import Providers
from nova_plugin.scheduler.providers import Stock
from nova_plugin.scheduler.reasons import Kind
from nova_plugin.scheduler.reasons import Reason

#: The resource classes that nearly every request has.
COMMON = ('VCPU', 'MEMORY_MB', 'DISK_GB')
DIRTY_FIX = 'Wait for the cleaner, or see "openstack otu device list".'
FULL_FIX = 'Delete or move some servers, or add a host.'

_STANDARD_NAMES = {*os_resource_classes.STANDARDS, *os_traits.get_traits()}
# Nova both sets and requires this, so it would only confuse a message.
_EVERY_DEVICES_TRAIT = 'OWNER_NOVA'
_CLASS_FIXES = {
    'PCPU': 'Set [compute] cpu_dedicated_set on a host.',
    'DISK_GB': 'Boot from a volume, or add a host that has DISK_GB.',
}


@dataclasses.dataclass(frozen=True)
class Scope:
    """What a reason is written from."""

    providers: Providers
    #: The hosts that the reason is about.
    hosts: Collection[str]
    #: Whether those are all of the cloud's hosts.
    is_whole_cloud: bool
    #: Returns the fields of a request that ask for a trait or resource class.
    sources_of: Callable[[str], tuple[str, ...]]

    @property
    def none(self) -> str:
        return 'no host' if self.is_whole_cloud else 'none of these hosts'


class Requirement(abc.ABC):
    @abc.abstractmethod
    def is_possible(self, providers: Providers, host: str) -> bool:
        """Say whether a host could meet this if it were empty."""

    @abc.abstractmethod
    def why_never(self, scope: Scope) -> Reason:
        """Say why some hosts could not."""


@dataclasses.dataclass(frozen=True)
class Membership(Requirement):
    """The host is in one of some aggregates or, if forbidden, in none."""

    uuids: frozenset[str]
    names: tuple[str, ...]
    is_forbidden: bool
    #: The request filter that added this, and what it stands for.
    source: str
    fix: str

    def is_possible(self, providers: Providers, host: str) -> bool:
        is_member = host in providers.in_aggregates(self.uuids)
        return is_member != self.is_forbidden

    def why_never(self, scope: Scope) -> Reason:
        names = reasons.listed(self.names, 'or')
        if self.is_forbidden:
            hosts = 'every host is' if scope.is_whole_cloud else 'these are'
            problem = f'{hosts} in the aggregate {names}, which is isolated.'
        else:
            problem = (
                f'{scope.none} is in the aggregate {names} in Placement; '
                f'{self.source} asks for it.'
            )
        fix = self.fix
        if not scope.providers.in_aggregates(self.uuids):
            fix += (
                ' If it has hosts, run "nova-manage placement '
                'sync_aggregates".'
            )
        return Reason(
            Kind.NEVER, ', '.join(self.names), problem, fix, (self.source,)
        )


@dataclasses.dataclass(frozen=True)
class Trait(Requirement):
    name: str
    is_forbidden: bool
    #: It applies to the providers of these classes or, with none, to the root.
    classes: frozenset[str] = frozenset()

    def is_possible(self, providers: Providers, host: str) -> bool:
        having = providers.with_trait(self.name)
        if not (having or self.is_forbidden):
            return False
        if not self.classes:
            return (host in having) != self.is_forbidden
        tree = providers.of_host(host)
        holders = [
            {item for item in tree if providers.has_class(item, name)}
            for name in self.classes
        ]
        if not all(holders):
            # It is a resource that the host lacks.
            return True
        if self.is_forbidden:
            return all(some - having for some in holders)
        return any(some & having for some in holders)

    def narrow(
        self, providers: Providers, tree: Collection[str], name: str
    ) -> list[str]:
        """Return the providers that this leaves for one of its classes."""
        having = providers.with_trait(self.name)
        if not self.is_forbidden and any(
            item in having
            and not (self.classes - {name}).isdisjoint(providers.classes(item))
            for item in tree
        ):
            # The provider of another class can bring the trait.
            return list(tree)
        left = [item for item in tree if (item in having) != self.is_forbidden]
        # With none left, is_possible gives the better reason.
        has_some = any(providers.has_class(item, name) for item in left)
        return left if has_some else list(tree)

    def why_never(self, scope: Scope) -> Reason:
        sources = scope.sources_of(self.name)
        if self.is_forbidden:
            hosts = 'every host has' if scope.is_whole_cloud else 'these have'
            problem = f'{hosts} {self.name}; {reasons.asks(sources)} for none.'
            fix = 'Remove the trait from a host, or stop forbidding it.'
        elif scope.providers.with_trait(self.name):
            problem = (
                f'{scope.none} has {self.name} on a provider that the server '
                f'would use; {reasons.asks(sources)} for it.'
            )
            fix = 'Give a host the trait, or stop requiring it.'
        else:
            known = scope.providers.trait_names(in_use=True)
            problem = f'no provider has {self.name}.'
            fix = _did_you_mean(self.name, known) or (
                'Give a host the trait, or stop requiring it.'
            )
        return Reason(Kind.NEVER, self.name, problem, fix, sources)


@dataclasses.dataclass(frozen=True)
class Demand(Requirement):
    """One or more equal allocations, each of which is from one provider."""

    resource_class: str
    amount: int
    required: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()
    #: Whether each allocation needs a provider of its own.
    is_isolated: bool = False
    #: The other classes that the same provider has to have.
    beside: frozenset[str] = frozenset()
    #: In the unnamed request group, the traits of the group as a whole.
    group_traits: tuple[Trait, ...] = ()
    count: int = 1

    @property
    def total(self) -> int:
        return self.amount * self.count

    def eligible(
        self, providers: Providers, among: Iterable[str]
    ) -> list[str]:
        among = list(among)
        for trait in self.group_traits:
            among = trait.narrow(providers, among, self.resource_class)
        required = list(map(providers.with_trait, self.required))
        forbidden = list(map(providers.with_trait, self.forbidden))
        return [
            provider
            for provider in among
            if all(provider in having for having in required)
            and not any(provider in having for having in forbidden)
            and {self.resource_class, *self.beside}.issubset(
                providers.classes(provider)
            )
        ]

    def room(self, providers: Providers, among: Iterable[str]) -> int:
        """Return for how many servers some providers have room now."""
        shares = [
            providers.stock(provider, self.resource_class).free // self.amount
            for provider in self.eligible(providers, among)
            if providers.has_room(provider, self.resource_class, self.amount)
        ]
        servers = sum(shares) // self.count
        # An isolated server takes at most one share from each provider.
        while self.is_isolated and (
            sum(min(share, servers) for share in shares) < servers * self.count
        ):
            servers -= 1
        return servers

    def is_possible(self, providers: Providers, host: str) -> bool:
        return self._most(providers, host) >= self.total

    def why_never(self, scope: Scope) -> Reason:
        providers, name = scope.providers, self.resource_class
        for trait in sorted(self.required):
            if not providers.with_trait(trait):
                return Trait(trait, is_forbidden=False).why_never(scope)
        sources = scope.sources_of(name)
        asked = f'{reasons.asks(sources)} for {self.total}'
        fix = _CLASS_FIXES.get(name, f'Add a host that has {name}.')
        known = {
            known_name
            for host in scope.hosts
            for provider in providers.of_host(host)
            for known_name in providers.classes(provider)
        }
        if most := max(self._most(providers, host) for host in scope.hosts):
            problem = f'{scope.none} has more than {most} {self}; {asked}.'
            fix = f'Ask for at most {most}, or add a larger host.'
        elif scope.is_whole_cloud and name not in known:
            problem = f'no provider has {name}.'
            fix = _did_you_mean(name, known) or fix
        else:
            problem = f'{scope.none} has any {self}; {asked}.'
        return Reason(Kind.NEVER, name, problem, fix, sources)

    def shortage(self, providers: Providers, host: str) -> Kind:
        """Say why a host that could meet this has no room for it now."""
        among = providers.of_host(host)
        held_back = self._held_back(providers, among)
        free = dataclasses.replace(self, count=1).room(providers, among)
        if not held_back or free + len(held_back) < self.count:
            return Kind.FULL
        is_dirty = any(map(providers.is_one_time_use, held_back))
        return Kind.DIRTY if is_dirty else Kind.UNAVAILABLE

    def why_not_now(self, scope: Scope, kind: Kind) -> Reason:
        providers, name = scope.providers, self.resource_class
        sources = scope.sources_of(name)
        asked = f'{reasons.asks(sources)} for {self.total}'
        trees = list(map(providers.of_host, scope.hosts))
        held_back = sum(
            len(self._held_back(providers, tree)) for tree in trees
        )
        if kind is Kind.DIRTY:
            problem = (
                f'the devices are there, but {held_back} {self} '
                f'{"is" if held_back == 1 else "are"} dirty, quarantined or '
                f'retired; {asked}.'
            )
            return Reason(kind, name, problem, DIRTY_FIX, sources)
        if kind is Kind.UNAVAILABLE:
            problem = f'all of their {self} is reserved in Placement; {asked}.'
            fix = (
                'A bare metal node is reserved until it is available and out '
                'of maintenance. See "openstack baremetal node list".'
            )
            return Reason(kind, name, problem, fix, sources)
        most = max(self._free(providers, tree) for tree in trees)
        free = f'more than {most}' if most else 'any'
        problem = f'{scope.none} has {free} {self} free just now; {asked}.'
        return Reason(kind, name, problem, FULL_FIX, sources)

    def __str__(self) -> str:
        words = [self.resource_class]
        for word, traits in (
            ('with', self.required - {_EVERY_DEVICES_TRAIT}),
            ('without', self.forbidden),
        ):
            if traits:
                words += [word, reasons.listed(sorted(traits))]
        if self.beside:
            words += [
                'on one provider with',
                reasons.listed(sorted(self.beside)),
            ]
        return ' '.join(words)

    def _most(self, providers: Providers, host: str) -> int:
        """Return how much of the total a host could give if it were empty."""
        name, sizes = self.resource_class, []
        for provider in self.eligible(providers, providers.of_host(host)):
            largest = providers.largest_allocation(provider, name, self.amount)
            if largest == self.amount and not self.is_isolated:
                largest *= max(
                    providers.size(provider, name) // self.amount, 1
                )
            sizes.append(largest)
        return self._combined(sizes)

    def _free(self, providers: Providers, among: Iterable[str]) -> int:
        free = [
            providers.stock(provider, self.resource_class).free
            for provider in self.eligible(providers, among)
        ]
        if self.is_isolated:
            free = [min(amount, self.amount) for amount in free]
        return self._combined(free)

    def _combined(self, amounts: Sequence[int]) -> int:
        """Add up what several providers can give, in whole allocations."""
        whole = sum(amount - amount % self.amount for amount in amounts)
        return max(whole, *amounts, 0)

    def _held_back(
        self, providers: Providers, among: Iterable[str]
    ) -> list[str]:
        """Return the providers that are wholly reserved, and not in use."""
        return [
            provider
            for provider in self.eligible(providers, among)
            if providers.stock(provider, self.resource_class) == Stock(0, 0)
        ]


def _did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Suggest a name, unless this one is standard and so is spelt right."""
    if name in _STANDARD_NAMES:
        return None
    # Without the prefix, which would make any two custom names seem alike.
    by_stem = {other.removeprefix('CUSTOM_'): other for other in sorted(known)}
    stem = spelling.Vocabulary(by_stem).closest(name.removeprefix('CUSTOM_'))
    return stem and f'Did you mean {by_stem[stem]}?'
