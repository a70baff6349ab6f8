"""Finding the valid extra specs that Nova ignores for lack of another."""

from collections.abc import Collection, Iterator
import itertools

from nova_plugin.extra_specs import checks

_NODE_PREFIXES = ('hw:numa_cpus.', 'hw:numa_mem.')
# Nova reads each of these only if the other is set.
_NEEDED_KEYS = {
    'hw:cpu_realtime_mask': 'hw:cpu_realtime',
    'hw:ephemeral_encryption_format': 'hw:ephemeral_encryption',
    'hw:mem_encryption_model': 'hw:mem_encryption',
    'hw:tpm_model': 'hw:tpm_version',
    'hw:tpm_secret_security': 'hw:tpm_version',
    'hw_rng:rate_period': 'hw_rng:rate_bytes',
    **{
        f'quota:{resource}_shares_share': f'quota:{resource}_shares_level'
        for resource in ('cpu', 'disk_io', 'memory', 'vif')
    },
}


def without_needed_key(
    keys: Collection[str], image_properties: Collection[str]
) -> Iterator[checks.Finding]:
    for key, needed in _NEEDED_KEYS.items():
        if key in keys and not (
            needed in keys or needed.replace(':', '_') in image_properties
        ):
            yield checks.Finding(
                checks.Kind.COMBINATION,
                key,
                f'Nova ignores this without {needed}.',
                f'Set {needed}, or remove this key.',
            )


def numa_nodes(
    keys: Collection[str], has_topology: bool
) -> Iterator[checks.Finding]:
    """Yield a finding if there are keys of NUMA nodes that Nova never reads.

    :param has_topology: Whether Nova gives the server a NUMA topology.
    """
    ignored: set[str] = set()
    for prefix in _NODE_PREFIXES:
        given = {key for key in keys if key.startswith(prefix)}
        numbered = (f'{prefix}{node}' for node in itertools.count())
        read = itertools.takewhile(given.__contains__, numbered)
        ignored |= given.difference(read if has_topology else ())
    if ignored:
        names = ', '.join(sorted(ignored))
        yield checks.Finding(
            checks.Kind.COMBINATION,
            names,
            f'Nova ignores {names}.',
            'Set hw:numa_nodes, and number the nodes from 0 with no gap.',
        )
