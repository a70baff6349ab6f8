"""Finding the counts that Nova accepts, but that no host can have."""

from collections.abc import Iterator, Mapping
import re
from typing import NamedTuple

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import rules


class _Limit(NamedTuple):
    keys: str
    maximum: int
    noun: str
    #: False if Nova treats the count as a preference, and does without it.
    is_required: bool = True


_MAX_CPUS = rules.MAX_CPU + 1
# The first limit whose pattern matches a key applies.
_LIMITS = [
    # QEMU's limit.
    _Limit('hw:numa_nodes', 128, 'NUMA nodes'),
    _Limit('hw:maxphysaddr_bits', 64, 'address bits'),
    _Limit('hw:cpu_sockets', _MAX_CPUS, 'sockets', is_required=False),
    _Limit('hw:cpu_cores', _MAX_CPUS, 'cores', is_required=False),
    _Limit('hw:cpu_threads', _MAX_CPUS, 'threads', is_required=False),
    # As many as there are functions in a PCI domain.
    _Limit('pci_passthrough:alias', 2**16, 'PCI devices'),
    _Limit(r'resources[\w-]*:[PV]CPU', _MAX_CPUS, 'CPUs'),
    # Placement stores an amount in 32 bits.
    _Limit(r'resources[\w-]*:\w+', 2**31 - 1, 'of a resource'),
]
_ANY_KEY = re.compile('|'.join(f'({limit.keys})' for limit in _LIMITS))


def examine(specs: Mapping[str, str]) -> Iterator[checks.Finding]:
    """Yield a finding for each count that is too high.

    :param specs: Specs whose values are valid.
    """
    for key, value in specs.items():
        match = _ANY_KEY.fullmatch(key)
        if not (match and match.lastindex):
            continue
        limit = _LIMITS[match.lastindex - 1]
        count = _total(value)
        if count > limit.maximum:
            yield checks.Finding(
                checks.Kind.COMBINATION,
                key,
                f'no host can give a server {count} {limit.noun}.',
                f'Ask for no more than your hosts have, and never over '
                f'{limit.maximum}.',
                unbootable=limit.is_required,
            )


def _total(value: str) -> int:
    """Return a number, or the sum of the counts in a list of PCI aliases."""
    counts = (item.rpartition(':')[2] for item in value.split(','))
    try:
        return sum(map(int, counts))
    except ValueError:
        # The value of an unknown key has not been validated.
        return 0
