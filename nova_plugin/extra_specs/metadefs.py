"""The ``outfitter-metadefs`` command: Glance's metadata definitions."""

import argparse
import collections
from collections.abc import Sequence
import json
import pathlib
import re
import sys
from typing import Any

from nova_plugin.extra_specs import image_properties
from nova_plugin.extra_specs import prose
from nova_plugin.extra_specs import registry
from nova_plugin.extra_specs import sources
from nova_plugin.extra_specs.definitions import Definition

# The length of a name in Glance's tables.
_MAX_NAME = 80
_FLAVORS = [{'name': 'OS::Nova::Flavor'}]
_IMAGES = [
    {'name': 'OS::Glance::Image'},
    {'name': 'OS::Cinder::Volume', 'properties_target': 'image'},
]


def documents(known: registry.Registry) -> dict[str, dict[str, Any]]:
    """Return Glance's namespaces, by the names of their files."""
    groups = collections.defaultdict(list)
    for definition in filter(_has_one_key, known.definitions):
        space, colon, _ = definition.key().partition(':')
        name = re.sub(r'\W', '_', space)[:40] if colon else 'other'
        groups[name].append(definition)
    found = {
        f'outfitter-flavor-{name}.json': _namespace(
            f'Flavor::{name}', f'Extra specs: {name}', _FLAVORS, group
        )
        for name, group in groups.items()
    }
    found['outfitter-image.json'] = _namespace(
        'Image',
        'Image properties that Nova reads',
        _IMAGES,
        list(filter(_has_one_key, image_properties.definitions(known))),
    )
    return found


def _has_one_key(definition: Definition) -> bool:
    """Glance has no patterns, but a parameter may be one to leave out."""
    key = definition.key()
    return bool(definition.regex.fullmatch(key)) and len(key) <= _MAX_NAME


def _namespace(
    name: str,
    title: str,
    resource_types: list[dict[str, str]],
    definitions: Sequence[Definition],
) -> dict[str, Any]:
    return {
        'namespace': f'Outfitter::{name}',
        'display_name': title,
        'description': 'Made by outfitter-metadefs, from what Nova knows.',
        'visibility': 'public',
        'protected': True,
        'resource_type_associations': resource_types,
        'properties': {x.key(): _property(x) for x in definitions},
    }


def _property(definition: Definition) -> dict[str, Any]:
    sentences = [
        prose.plain(definition.description),
        f'The value is {definition.rule.describe()}.',
    ]
    if definition.deprecated:
        successor = definition.successor(definition.key())
        sentences.append(
            f'Deprecated{f": use {successor}" * bool(successor)}.'
        )
    return {
        'title': definition.key(),
        'description': ' '.join(filter(None, sentences)),
        **definition.rule.schema(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description='Write metadata definitions of extra specs and image '
        'properties, for "glance-manage db load_metadefs FOLDER".'
    )
    parser.add_argument('folder', type=pathlib.Path, help='made if need be')
    folder = parser.parse_args().folder
    loaded = sources.load()
    if loaded.problems:
        sys.exit('\n'.join(loaded.problems))
    found = documents(registry.Registry(loaded.definitions))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, document in found.items():
            (folder / name).write_text(f'{json.dumps(document, indent=2)}\n')
    except OSError as exc:
        sys.exit(f'The definitions cannot be written: {exc}')
    print(f'Wrote {len(found)} files to {folder}.')
