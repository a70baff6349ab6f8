"""What a plugin's source takes from other packages.

It is read from the source, so that no list can fall behind the code.
"""

import ast
from collections.abc import Iterable, Iterator
import dataclasses
import functools
import sys

from outfitter.differences import sources

_FUNCTIONS = (ast.AsyncFunctionDef, ast.FunctionDef, ast.Lambda)


@dataclasses.dataclass(frozen=True)
class Use:
    """An imported name, and the attributes that are read from it."""

    imported: str
    attributes: tuple[str, ...] = ()
    #: If it is called: the number of positional arguments, and the keywords.
    call: tuple[int, tuple[str, ...]] | None = None


@dataclasses.dataclass
class Usage:
    #: The plugin's own modules that were read.
    modules: list[str] = dataclasses.field(default_factory=list)
    #: What they import and read, in the order in which Python would.
    uses: list[Use] = dataclasses.field(default_factory=list)
    #: What they read from ``CONF``: an option, or a group and its option.
    options: list[tuple[str, ...]] = dataclasses.field(default_factory=list)
    #: The options that they define themselves.
    own_options: set[str] = dataclasses.field(default_factory=set)


@functools.cache
def scan(*modules: str) -> Usage:
    """Read these modules, and those of the same packages that they import."""
    own = {'guest_udev', 'outfitter', *map(_package, modules)}
    usage = Usage()

    def visit(module: str) -> None:
        # What a compat module imports depends on the release.
        if module in usage.modules or module.endswith('.compat'):
            return
        usage.modules.append(module)
        tree = sources.syntax_tree(module)
        usage.own_options.update(_defined_options(tree))
        aliases = {}
        for alias, parent, name in _imports(tree):
            if _package(name) in own:
                visit(parent if _is_attribute(parent, name) else name)
            elif _package(name) not in sys.stdlib_module_names:
                usage.uses.append(Use(name))
                aliases[alias] = name if parent else _bound(alias, name)
        for (root, *attributes), call in _references(tree, frozenset()):
            path = [root, *attributes]
            if 'CONF' in path[:2]:
                usage.options.append(tuple(path[path.index('CONF') + 1 :][:2]))
            elif root in aliases:
                usage.uses.append(Use(aliases[root], tuple(attributes), call))

    for module in modules:
        visit(module)
    return usage


def _package(name: str) -> str:
    return name.partition('.')[0]


def _bound(alias: str, module: str) -> str:
    """Return what ``import a.b`` or ``import a.b as c`` gives its name to."""
    return alias if alias == _package(module) else module


def _is_attribute(parent: str, name: str) -> bool:
    # Asking for a module's submodule would import that module.
    return bool(parent) and not (
        sources.is_package(parent) and sources.is_module(name)
    )


def _imports(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """Yield each import's local name, its ``from`` module and its name."""
    match node:
        case ast.If(
            ast.Name('TYPE_CHECKING') | ast.Attribute(_, 'TYPE_CHECKING')
        ):
            return
        case ast.Import(names):
            for name in names:
                yield name.asname or _package(name.name), '', name.name
        case ast.ImportFrom(str(parent), names):
            for name in names:
                yield name.asname or name.name, parent, f'{parent}.{name.name}'
        case _:
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr):
                    yield from _imports(child)


def _defined_options(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                ast.Attribute(ast.Name('cfg'), kind),
                [ast.Constant(str(name)), *_],
            ) if kind.endswith('Opt'):
                yield name.replace('-', '_')


def _references(
    node: ast.AST, local_names: frozenset[str]
) -> Iterator[tuple[list[str], tuple[int, tuple[str, ...]] | None]]:
    """Yield each dotted name that is not local, and how it is called."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, _FUNCTIONS):
        local_names |= set(_assigned(node))
    is_call = isinstance(node, ast.Call)
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
        pass  # An attribute that is being set need not exist.
    elif path := _dotted(node.func if isinstance(node, ast.Call) else node):
        if path[0] not in local_names:
            yield path, _arguments(node)
        children = list(children)[1:] if is_call else ()
    for child in children:
        yield from _references(child, local_names)


def _assigned(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        match node:
            case ast.arg(name) | ast.Name(name, ast.Store()):
                yield name


def _dotted(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(owner, name) if path := _dotted(owner):
            return [*path, name]
    return []


def _arguments(node: ast.AST) -> tuple[int, tuple[str, ...]] | None:
    if not isinstance(node, ast.Call):
        return None
    keywords = tuple(keyword.arg for keyword in node.keywords if keyword.arg)
    is_unpacked = len(keywords) < len(node.keywords) or any(
        isinstance(argument, ast.Starred) for argument in node.args
    )
    return None if is_unpacked else (len(node.args), keywords)
