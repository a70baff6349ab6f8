"""The difference between what a host should have and what it has."""

from collections.abc import Mapping
import dataclasses
from typing import Generic, TypeVar

Key = TypeVar('Key')
Value = TypeVar('Value')


@dataclasses.dataclass(frozen=True, repr=False)
class Difference(Generic[Key, Value]):
    """How a table, of flows or of map entries, differs from the desired one.

    Only its counts are printed, because a map entry holds a signature.
    """

    #: The desired items that are absent.
    missing: dict[Key, Value]
    #: The desired items that are present with another value.
    wrong: dict[Key, Value]
    #: The keys that are present and should not be.
    stray: list[Key]

    @property
    def to_write(self) -> dict[Key, Value]:
        return {**self.missing, **self.wrong}

    def __bool__(self) -> bool:
        return bool(self.missing or self.wrong or self.stray)

    def __repr__(self) -> str:
        return (
            f'{len(self.missing)} missing, {len(self.wrong)} wrong, '
            f'{len(self.stray)} stray'
        )


def between(
    desired: Mapping[Key, Value], present: Mapping[Key, Value | None]
) -> Difference[Key, Value]:
    """Compare two tables. A present value of None is unknown, so wrong."""
    missing, wrong = {}, {}
    for key, value in desired.items():
        if key not in present:
            missing[key] = value
        elif present[key] != value:
            wrong[key] = value
    stray = [key for key in present if key not in desired]
    return Difference(missing, wrong, stray)
