"""The ``outfitter-metadefs`` command: Glance's metadata definitions."""

# Before 2026.1, this import chooses Nova's concurrency mode, and is first.
import nova.cmd  # noqa: F401  # isort: skip

import argparse
import collections
from collections.abc import Sequence
import json
import pathlib
import re
import sys
from typing import Any

from nova_plugin.extra_specs import image_properties
from nova_plugin.extra_specs import markup
from nova_plugin.extra_specs import sources
from nova_plugin.extra_specs.definitions import Definition
from nova_plugin.extra_specs.registry import Registry

# The length of a name in Glance's tables.
_MAX_NAME_LENGTH = 80
_FLAVORS = [{'name': 'OS::Nova::Flavor'}]
_IMAGES = [
    {'name': 'OS::Glance::Image'},
    {'name': 'OS::Cinder::Volume', 'properties_target': 'image'},
]


def documents(registry: Registry) -> dict[str, dict[str, Any]]:
    """Return Glance's namespaces, by the names of their files."""
    groups = collections.defaultdict(list)
    for definition in filter(_is_expressible, registry.definitions):
        prefix, colon, _ = definition.key().partition(':')
        name = re.sub(r'\W', '_', prefix)[:40] if colon else 'other'
        groups[name].append(definition)
    files = {
        f'outfitter-flavor-{name}.json': _namespace(
            f'Flavor::{name}', f'Extra specs: {name}', _FLAVORS, group
        )
        for name, group in groups.items()
    }
    files['outfitter-image.json'] = _namespace(
        'Image',
        'Image properties that Nova reads',
        _IMAGES,
        list(filter(_is_expressible, image_properties.definitions(registry))),
    )
    return files


def _is_expressible(definition: Definition) -> bool:
    """Whether Glance, which has no name patterns, can list a definition.

    It can if the name has no parameters, or only optional ones.
    """
    key = definition.key()
    return (
        bool(definition.regex.fullmatch(key)) and len(key) <= _MAX_NAME_LENGTH
    )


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
        'properties': {
            definition.key(): _property(definition)
            for definition in definitions
        },
    }


def _property(definition: Definition) -> dict[str, Any]:
    sentences = [
        markup.plain_text(definition.description),
        f'The value is {definition.rule.describe()}.',
    ]
    if definition.deprecated:
        replacement = definition.replacement_for(definition.key())
        sentences.append(
            f'Deprecated: use {replacement}.' if replacement else 'Deprecated.'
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
    parser.add_argument(
        'folder', type=pathlib.Path, help='created if it does not exist'
    )
    folder = parser.parse_args().folder
    loaded = sources.load()
    if loaded.problems:
        sys.exit('\n'.join(loaded.problems))
    files = documents(Registry(loaded.definitions))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, document in files.items():
            (folder / name).write_text(f'{json.dumps(document, indent=2)}\n')
    except OSError as exc:
        sys.exit(f'The definitions cannot be written: {exc}')
    print(f'Wrote {len(files)} files to {folder}.')
