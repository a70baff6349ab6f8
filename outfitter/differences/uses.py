"""Whether what a plugin's source imports, reads and calls is there."""

from collections.abc import Iterable, Iterator, Sequence
import importlib
import inspect
import pkgutil
from typing import Any

from oslo_config import cfg

from outfitter.differences import scanning


def failed_imports(uses: Iterable[scanning.Use]) -> dict[str, str]:
    """Import each name, and return why some could not be."""
    failures = {}
    for name in dict.fromkeys(use.imported for use in uses):
        try:
            pkgutil.resolve_name(name)
        except (AttributeError, ImportError):
            failures[name] = _why_missing(name)
    return failures


def _why_missing(name: str) -> str:
    # resolve_name() hides the error of a module that fails to import.
    try:
        importlib.import_module(name)
    except ImportError as exc:
        if not f'{name}.'.startswith(f'{exc.name}.'):
            return f'{name} cannot be imported ({exc})'
    return f'{name} is missing'


def difference(use: scanning.Use) -> str | None:
    name, found = use.imported, pkgutil.resolve_name(use.imported)
    for attribute in use.attributes:
        # What an instance has may depend on how far the service has started.
        if not (inspect.ismodule(found) or inspect.isclass(found)):
            return None
        name += f'.{attribute}'
        try:
            found = getattr(found, attribute)
        except AttributeError:
            return f'{name} is missing'
    return use.call and _refused_call(name, found, *use.call)


def _refused_call(
    name: str, function: Any, count: int, keywords: Sequence[str]
) -> str | None:
    try:
        # A decorator may supply some of the arguments itself.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return None  # It is written in C.
    try:
        signature.bind(*[None] * count, **dict.fromkeys(keywords))
    except TypeError as exc:
        return f'{name} cannot be called as Outfitter calls it ({exc})'
    return None


def missing_options(paths: Iterable[Sequence[str]]) -> Iterator[str]:
    for path in filter(None, paths):
        first, *rest = path
        if first.startswith('outfitter') or hasattr(cfg.ConfigOpts, first):
            continue  # It is our own group, or a method.
        if first not in cfg.CONF:
            yield f'the option {".".join(path)} is missing'
        elif rest:
            group = cfg.CONF[first]
            is_group = isinstance(group, cfg.ConfigOpts.GroupAttr)
            if is_group and rest[0] not in group:
                yield f'the option {".".join(path)} is missing'
