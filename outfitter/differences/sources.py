"""Reading a module without running it."""

import ast
import importlib.util
import types
from typing import Any


def syntax_tree(module: str) -> ast.Module:
    source: str = _loader(module).get_source(module)
    return ast.parse(source)


def code(module: str) -> types.CodeType:
    found: types.CodeType = _loader(module).get_code(module)
    return found


def is_module(name: str) -> bool:
    try:
        _loader(name)
    except ImportError:
        return False
    return True


def is_package(name: str) -> bool:
    return bool(_loader(name).is_package(name))


def _loader(module: str) -> Any:
    spec = importlib.util.find_spec(module)
    if not (spec and spec.loader):
        raise ModuleNotFoundError(name=module)
    return spec.loader
