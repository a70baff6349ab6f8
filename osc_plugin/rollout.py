"""Judging each service by the others of its kind: was its host missed?"""

from collections.abc import Collection, Sequence
import enum
from typing import Any

from packaging import version

from outfitter import parts

_Feature = parts.Feature
_FEATURES = {
    parts.Binary.COMPUTE: {_Feature.DEVICE_TAGS, _Feature.ONE_TIME_USE},
    parts.Binary.AGENT: {_Feature.DISTRIBUTED_METADATA},
    parts.Binary.CONDUCTOR: {_Feature.DEPLOY_TEMPLATES},
}


class Status(enum.StrEnum):
    OK = 'ok'
    #: It runs without Outfitter, and nothing says that it should have it.
    OFF = 'off'
    #: It is down, and an operator has taken it out of use.
    DISABLED = 'disabled'
    MISSED = 'missed'
    OUTDATED = 'outdated'
    DOWN = 'down'
    UNKNOWN = 'unknown'

    @property
    def is_problem(self) -> bool:
        return self not in (Status.OK, Status.OFF, Status.DISABLED)


def judge(services: Sequence[Any], expected: Collection[str]) -> list[Status]:
    """Return the status of each ``services.Service``.

    :param expected: The features that have to be on even if no host has them.
    """
    wanted = {name for service in services for name in service.features or ()}
    wanted.update(expected)
    # A cleaner is compared with the compute services too.
    newest: dict[str, version.Version] = {}
    for service in services:
        if service.version:
            found, kind = version.parse(service.version), _kind(service)
            newest[kind] = max(found, newest.get(kind, found))
    with_outfitter = {
        service.binary for service in services if service.has_outfitter
    }
    return [
        _status(
            service,
            wanted,
            service.binary in with_outfitter,
            newest.get(_kind(service)),
        )
        for service in services
    ]


def unmet(services: Sequence[Any], expected: Collection[str]) -> list[str]:
    """Return the expected features that no service has."""
    return [
        name
        for name in dict.fromkeys(expected)
        if not any(name in (service.features or ()) for service in services)
    ]


def _kind(service: Any) -> str:
    is_cleaner = service.binary == parts.Binary.CLEANER
    return str(parts.Binary.COMPUTE if is_cleaner else service.binary)


def _status(
    service: Any,
    wanted: set[str],
    others_have_outfitter: bool,
    newest: version.Version | None,
) -> Status:
    if service.is_alive is None:
        return Status.UNKNOWN
    if not service.is_alive:
        return Status.DISABLED if service.is_disabled else Status.DOWN
    own = wanted & _FEATURES.get(service.binary, set())
    if not service.has_outfitter:
        is_missed = service.needs_outfitter and (own or others_have_outfitter)
        return Status.MISSED if is_missed else Status.OFF
    if newest and _is_older(service, newest):
        return Status.OUTDATED
    # Only the hosts that have such devices have one-time-use devices on.
    required = own - {
        _Feature.ONE_TIME_USE,
        *(service.unsupported_features or ()),
    }
    if service.needs_outfitter and service.features is not None:
        return Status.MISSED if required - {*service.features} else Status.OK
    return Status.OK


def _is_older(service: Any, newest: version.Version) -> bool:
    if service.version is None:
        return not service.is_starting
    return version.parse(service.version) < newest
