"""The agent's settings with which the extension cannot run."""

from collections.abc import Collection, Iterator

from neutron_ovs_ext import names


def find(
    extensions: Collection[str], mapped_bridges: Collection[str]
) -> Iterator[str]:
    if 'metadata_path' in extensions:
        yield (
            'It replaces metadata_path. Remove one of the two from [agent] '
            'extensions.'
        )
    if names.META_BRIDGE in mapped_bridges:
        yield (
            f'It manages {names.META_BRIDGE} itself. Remove that bridge '
            f'from [ovs] bridge_mappings.'
        )
