"""Reading ``one_time_use`` in ``[pci] device_spec``, and refusing misuse."""

from collections.abc import Iterable, Sequence
from typing import Any

from nova import exception
from nova.compute import pci_placement_translator
from oslo_log import log as logging

from nova_plugin.one_time_use.tracker import spelling
from nova_plugin.one_time_use.tracker.spelling import FLAG

LOG = logging.getLogger(__name__)


def is_set(spec: Any) -> bool:
    return bool(spec.get_tags().get(FLAG) == 'true')


def check_spelling(specs: Iterable[Any]) -> None:
    """Refuse a typo of the flag, which Nova would accept as an unknown tag."""
    for spec in specs:
        for key, value in spec.get_tags().items():
            if key == FLAG and value is None:
                raise _refusal(spec, f'{FLAG} is neither true nor false.')
            if spelling.is_near_miss(key):
                raise _refusal(
                    spec, f'{key!r} protects nothing. Did you mean {FLAG!r}?'
                )
        if is_set(spec) and 'device_id' in spec.get_tags():
            LOG.warning(
                '[pci] device_spec %s flags every device that its other keys '
                "match: Nova's name for device_id is product_id.",
                spec.dev_spec_conf,
            )


def check_devices(specs: Sequence[Any], devices: Iterable[Any]) -> None:
    """Refuse the flag where it would not take effect."""
    for device in devices:
        matching = [spec for spec in specs if spec.match_pci_obj(device)]
        flagged = next(filter(is_set, matching), None)
        if flagged is None:
            continue
        if FLAG not in matching[0].get_tags():
            raise _refusal(
                flagged,
                f'{FLAG} would be ignored for {device.address}, because an '
                f'earlier entry matches it. Set {FLAG} in that one too.',
            )
        if (
            flagged is matching[0]
            and device.dev_type in pci_placement_translator.CHILD_TYPES
        ):
            raise _refusal(
                flagged,
                f'{FLAG} is for whole devices, and {device.address} is a '
                f"virtual function. Give the physical function's product_id, "
                f'or remove the flag.',
            )


def _refusal(spec: Any, problem: str) -> exception.InvalidConfiguration:
    return exception.InvalidConfiguration(
        f'In [pci] device_spec {spec.dev_spec_conf}: {problem}'
    )
