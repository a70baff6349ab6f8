"""Which applications Nova's ``api-paste.ini`` leads to.

PasteDeploy would import them to find out, and with them most of Nova.
"""

import configparser
from importlib import metadata
import pathlib
from urllib import parse

# For each of our applications: the name that Nova loads, and the section in
# which upstream's file has the application itself.
_SECTIONS = {
    'compute': ('osapi_compute', 'osapi_compute_app_v21'),
    'metadata': ('metadata', 'metaapp'),
}
_KINDS = ('app', 'application', 'composite', 'pipeline', 'filter-app')
# The keys whose last word is the next application, in the order of choice.
_LINKS = ('pipeline', 'next', 'keystone', '/v2.1/+', '/v2.1', '/', 'use')
_FACTORY = 'paste.app_factory'
_MAX_DEPTH = 20


def uses_outfitter(path: pathlib.Path, app: str) -> bool:
    """Say whether ``compute`` or ``metadata`` is Outfitter's application.

    :raises ValueError: if the file names another of Outfitter's in its place.
    """
    found = next(
        filter(None, (_follow(path, name) for name in _SECTIONS[app])), ''
    )
    factories = {
        point.value: point.name
        for point in metadata.distribution('outfitter').entry_points.select(
            group=_FACTORY
        )
    }
    scheme, _, target = found.partition(':')
    if scheme.lower() == 'egg' and target.lower().startswith('outfitter'):
        name = target.partition('#')[2]
    elif scheme == _FACTORY and target in factories:
        name = factories[target]
    else:
        return False
    if name != app:
        raise ValueError(
            f'[app:{_SECTIONS[app][1]}] has {found}. Change it to '
            f'egg:outfitter#{app}.'
        )
    return True


def _follow(path: pathlib.Path, name: str, depth: int = 0) -> str | None:
    """Return the URI or the factory that a name leads to, if any."""
    if depth > _MAX_DEPTH:
        raise ValueError(f'In {path}, {name} refers to itself.')
    scheme, colon, target = name.partition(':')
    if colon and scheme.lower() == 'config':
        file, _, section_name = target.partition('#')
        other = path.parent / parse.unquote(file)
        return _follow(other, section_name or 'main', depth + 1)
    if colon:
        return name
    section = _section(path, name)
    for key in _LINKS:
        if words := section.get(key, '').split():
            return _follow(path, words[-1], depth + 1)
    factory = section.get(_FACTORY)
    return factory and f'{_FACTORY}:{factory}'


def _section(path: pathlib.Path, name: str) -> dict[str, str]:
    paste = configparser.RawConfigParser()
    paste.read_string(path.read_text(), str(path))
    for title in paste.sections():
        kind, _, label = title.partition(':')
        if kind in _KINDS and (label.strip() or 'main') == name:
            return dict(paste[title])
    return {}
