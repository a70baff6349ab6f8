"""The check that every ``devices`` document of the tests goes through."""

from importlib import resources
import json

import jsonschema

SCHEMA = json.loads(
    resources.files('nova_plugin.device_tags')
    .joinpath('devices-1.0.schema.json')
    .read_text()
)


def checked(devices):
    """Return the list, if the schema allows it and names all of its keys."""
    jsonschema.validate({'devices': devices}, SCHEMA)
    known = SCHEMA['$defs']['device']['properties']
    assert all(key in known for device in devices for key in device), devices
    return devices


def by_tag(devices):
    return {
        (device['type'], *device.get('tags', ())): device
        for device in checked(devices)
    }
