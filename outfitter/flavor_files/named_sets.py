"""Giving a flavor the sets of specs that it names, and its file's defaults."""

from collections.abc import Callable, Sequence
import dataclasses
import re

from outfitter.flavor_files import documents
from outfitter.flavor_files.flavors import Field
from outfitter.flavor_files.flavors import Flavor

_DEFAULTS = re.compile(
    r'(flavors?[-_])?(defaults?|common)([-_](extra[-_]?)?(specs|properties))?',
    re.IGNORECASE,
)


def resolve(
    flavors: Sequence[Flavor], count: Callable[[int], None]
) -> list[Flavor]:
    """Return a file's flavors with the specs of their sets, and the sets.

    :param count: Is told how many specs are added, and may refuse them.
    """
    sets = {
        label: flavor
        for flavor in flavors
        if not flavor.sizes
        for label in flavor.labels
    }
    defaults = list(filter(_DEFAULTS.fullmatch, sets))
    used = {id(sets[label]) for label in defaults}
    resolved = []
    for original in flavors:
        flavor = original
        # Of two sets, the later takes precedence, and so is added first.
        labels = [*reversed(list(flavor.named_sets)), *flavor.words]
        for label in labels + (defaults if flavor.sizes else []):
            found = sets.get(label)
            if found and found is not original:
                used.add(id(found))
                count(len(found.extra_specs))
                flavor = flavor.with_defaults(found.fields)
            elif label in flavor.named_sets:
                elsewhere = Field(None, flavor.named_sets[label])
                flavor = flavor.with_defaults({documents.MORE: elsewhere})
        resolved.append(flavor)
    return [
        dataclasses.replace(new, is_flavor=False) if id(old) in used else new
        for old, new in zip(flavors, resolved, strict=True)
    ]
