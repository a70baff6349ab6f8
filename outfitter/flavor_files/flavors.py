"""A flavor as it is checked, and where a file has each of its fields."""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses
from typing import Any, NamedTuple, Self

from outfitter.flavor_files import documents


class Field(NamedTuple):
    #: None if a template has yet to fill it in.
    value: str | None
    line: int


Fields = dict[str, Field]


@dataclasses.dataclass(frozen=True)
class Flavor:
    """In the specs and the sizes, None stands for a template."""

    name: str
    extra_specs: Mapping[str, str | None]
    #: Those of ``vcpus``, ``ram``, ``disk``, ``ephemeral`` and ``swap`` that
    #: it has.
    sizes: Mapping[str, int | None]
    #: False for specs or a template that belong to no flavor.
    is_flavor: bool = True

    # The rest is only for a flavor in a file.
    line: int | None = dataclasses.field(default=None, compare=False)
    lines: Mapping[str, int] = dataclasses.field(
        default_factory=dict, compare=False
    )
    #: The keys by which another flavor may refer to this one's specs.
    labels: Sequence[str] = dataclasses.field(default=(), compare=False)
    #: The labels that it has in place of extra specs, with their lines.
    named_sets: Mapping[str, int] = dataclasses.field(
        default_factory=dict, compare=False
    )
    #: The values of its other fields, any of which may be such a label.
    words: Sequence[str] = dataclasses.field(default=(), compare=False)

    @classmethod
    def of_loose_specs(
        cls, name: str, specs: Fields, line: int, labels: Sequence[str] = ()
    ) -> Self:
        flavor = cls(name, {}, {}, is_flavor=False, line=line, labels=labels)
        return flavor.with_defaults(specs)

    @property
    def fields(self) -> Fields:
        return {
            key: Field(value, self.lines[key])
            for key, value in self.extra_specs.items()
        }

    @property
    def known_specs(self) -> dict[str, str | None]:
        """The specs whose keys are known."""
        specs = dict(self.extra_specs)
        specs.pop(documents.MORE, None)
        return specs

    def with_defaults(self, specs: Fields) -> Self:
        """Add the specs that the flavor does not set itself."""
        values = {key: field.value for key, field in specs.items()}
        lines = {key: field.line for key, field in specs.items()}
        return dataclasses.replace(
            self,
            extra_specs={**values, **self.extra_specs},
            lines={**lines, **self.lines},
        )

    def to_check(self) -> dict[str, Any]:
        """Return the flavor as the API's ``/flavor-checks`` takes it."""
        # Without its sizes it is not checked as a whole, which it may not be.
        sizes = {} if documents.MORE in self.extra_specs else self.sizes
        return {**sizes, 'extra_specs': self.known_specs}

    def templates(self) -> Iterator[str]:
        """Yield the names of the fields that a template has yet to fill in."""
        for fields in (self.sizes, self.extra_specs):
            yield from (name for name in fields if fields[name] is None)

    def line_of(self, keys: str) -> int | None:
        """Return the first line with one of some keys, separated by commas."""
        lines = (self.lines.get(key) for key in (keys, *keys.split(', ')))
        return min(filter(None, lines), default=self.line)
