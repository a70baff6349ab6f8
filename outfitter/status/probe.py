"""Checking a contract in a process of its own.

The services keep their options in one global object, so no process can import
two of them.
"""

from collections.abc import Iterable, Mapping
from concurrent import futures
import contextlib
import dataclasses
import functools
from importlib import metadata
import itertools
import json
import os
import subprocess
import sys

from outfitter import upstream

GROUP = 'outfitter.contracts'
_TIMEOUT = 300


@dataclasses.dataclass(frozen=True)
class Findings:
    distribution: str
    version: str | None
    #: Differences that stop the service.
    problems: list[str]
    #: Changed functions whose work Outfitter repeats.
    changes: list[str]


class ProbeFailed(Exception):
    """The service could not be imported, or its process did not finish."""


@functools.cache
def entry_points() -> Mapping[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=GROUP)}


@functools.cache
def run(name: str, first_on_path: str | None = None) -> Findings:
    """Check the contract that has this entry point."""
    path = filter(None, [first_on_path, os.environ.get('PYTHONPATH')])
    try:
        result = subprocess.run(
            # -P keeps the current folder off the path: this may run as root.
            [sys.executable, '-P', '-Wignore', '-m', __name__, name],
            env=os.environ | {'PYTHONPATH': os.pathsep.join(path)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors='replace',
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise ProbeFailed(f'its check took over {_TIMEOUT} s') from None
    if result.returncode:
        cause = result.stderr.strip().rpartition('\n')[2]
        raise ProbeFailed(
            f'its check failed with {cause or result.returncode}'
        )
    return Findings(**json.loads(result.stdout))


def problems(contracts: Iterable[upstream.Contract]) -> list[str]:
    """Return the differences that would stop the contracts' services."""
    with futures.ThreadPoolExecutor() as pool:
        found = pool.map(_problems, contracts)
        return list(dict.fromkeys(itertools.chain.from_iterable(found)))


def _problems(contract: upstream.Contract) -> list[str]:
    (name,) = (
        name
        for name, point in entry_points().items()
        if point.load() is contract
    )
    try:
        return run(name).problems
    except ProbeFailed as exc:
        return [str(exc)]


def _examine(name: str) -> Findings:
    contract: upstream.Contract = entry_points()[name].load()
    return Findings(
        contract.distribution,
        contract.installed,
        contract.problems(),
        contract.changes(),
    )


if __name__ == '__main__':
    with contextlib.redirect_stdout(sys.stderr):
        findings = _examine(sys.argv[1])
    print(json.dumps(dataclasses.asdict(findings)))
