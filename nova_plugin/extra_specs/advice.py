"""The advice on a whole flavor, which the API and the linter both give."""

from collections.abc import Iterator, Mapping
from typing import Any

from nova.objects import base

from nova_plugin.extra_specs import checks
from nova_plugin.extra_specs import combinations
from nova_plugin.extra_specs import counts
from nova_plugin.extra_specs import ignored
from nova_plugin.extra_specs.registry import Registry

_INVALID = (checks.Kind.BAD_VALUE, checks.Kind.UNSTORABLE)


def examine(
    registry: Registry,
    sizes: Mapping[str, int | None],
    specs: Mapping[str, str | None],
    image: Any = None,
    has_aliases: bool = True,
) -> Iterator[checks.Finding]:
    """Yield the advice on a flavor.

    A size or value of None is set, but not known. Without ``vcpus`` and
    ``ram``, the specs may be only some of a flavor's, and are checked singly.

    :param image: An ``ImageMeta``. By default it has no properties.
    :param has_aliases: Whether the cloud's ``[pci] alias`` is configured here.
    """
    valid = {
        key: value
        for key, value in specs.items()
        if value is not None
        and not any(
            finding.kind in _INVALID
            for finding in registry.examine(key, value, suggest=False)
        )
    }
    for finding in list(counts.examine(valid)):
        # Nova would take long to build anything of that size.
        del valid[finding.key]
        yield finding
    if not {'vcpus', 'ram'} <= sizes.keys():
        return
    known = {name: size for name, size in sizes.items() if size is not None}
    unknown = (sizes.keys() - known.keys()) | (specs.keys() - valid.keys())
    yield from combinations.Examination(
        known, valid, unknown, image, has_aliases
    ).findings()
    properties = base.obj_to_primitive(image.properties) if image else ()
    yield from ignored.without_needed_key(specs, properties)
