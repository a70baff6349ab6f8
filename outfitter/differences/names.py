"""Whether upstream has the names and parameters that a contract lists."""

import dis
import inspect
import pkgutil
from typing import Any


def difference(name: str, expected: str | None) -> str | None:
    try:
        attribute = _resolve(name)
    except (ImportError, AttributeError):
        return f'{name} is missing'
    if expected is None:
        return None
    actual = list(inspect.signature(attribute).parameters)
    wanted = [
        parameter.strip('[]')
        for parameter in expected.split()
        if not parameter.startswith('[') or parameter.strip('[]') in actual
    ]
    if actual == wanted:
        return None
    return (
        f'{name} takes ({", ".join(actual)}), '
        f'not ({", ".join(expected.split())})'
    )


def _resolve(name: str) -> Any:
    owner, _, instance_attribute = name.partition('().')
    found = pkgutil.resolve_name(owner)
    if instance_attribute and not any(
        (step.opname, step.argval) == ('STORE_ATTR', instance_attribute)
        for step in dis.get_instructions(inspect.unwrap(found.__init__))
    ):
        raise AttributeError(instance_attribute)
    return found
