"""Whether upstream still calls what a plugin overrides or replaces.

A method that nothing calls fails no import and raises no error. The plugin's
part is simply not done.
"""

from collections.abc import Iterator
import dis
import functools
import inspect
import types

from outfitter.differences import sources


def differences(caller: str, hooks: str) -> Iterator[str]:
    try:
        uncalled = [hook for hook in hooks.split() if not _calls(caller, hook)]
    except ImportError:
        yield f'{caller} is missing'
        return
    for hook in uncalled:
        yield f'{caller} never calls {hook}'


@functools.cache
def _calls(caller: str, hook: str) -> bool:
    module, _, scope = caller.partition(':')
    return any(
        _loads(function, hook)
        for function in _functions(module)
        if not scope or f'{function.co_qualname}.'.startswith(f'{scope}.')
    )


@functools.cache
def _functions(module: str) -> list[types.CodeType]:
    found = [sources.code(module)]
    for code in found:
        found += filter(inspect.iscode, code.co_consts)
    return [code for code in found if code.co_flags & inspect.CO_OPTIMIZED]


def _loads(function: types.CodeType, name: str) -> bool:
    # A string counts too: RPC and getattr() name a method with one.
    return name in (*function.co_names, *function.co_consts) and any(
        step.opname.startswith('LOAD_') and step.argval == name
        for step in dis.get_instructions(function)
    )
