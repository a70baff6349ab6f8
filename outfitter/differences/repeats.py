"""Whether upstream has changed a function whose work a plugin repeats."""

import ast
from collections.abc import Iterator
import hashlib

from outfitter.differences import sources

_DEFINITIONS = (ast.AsyncFunctionDef, ast.ClassDef, ast.FunctionDef)


def difference(name: str, reviewed: str) -> str | None:
    try:
        found = fingerprint(name)
    except (ImportError, LookupError):
        return f'{name} is missing'
    if found in reviewed.split():
        return None
    return f'{name} has changed, to fingerprint {found}'


def fingerprint(name: str) -> str:
    """Return a hash of the code at ``module:Class.function``.

    Comments, docstrings, layout and Python's version do not change it.
    """
    module, _, path = name.partition(':')
    node: ast.AST = sources.syntax_tree(module)
    for part in path.split('.'):
        node = {
            child.name: child
            for child in ast.iter_child_nodes(node)
            if isinstance(child, _DEFINITIONS)
        }[part]
    return hashlib.sha256(' '.join(_words(node)).encode()).hexdigest()[:8]


def _words(value: object) -> Iterator[str]:
    match value:
        case ast.Expr(ast.Constant(str())) | ast.Constant(''):
            # Python 3.12 leaves empty strings in some f-strings.
            return
        case ast.AST():
            yield f'{type(value).__name__}('
            for _, field in ast.iter_fields(value):
                yield from _words(field)
            yield ')'
        case list():
            for item in value:
                yield from _words(item)
        case _ if value is not None:
            yield repr(value)
