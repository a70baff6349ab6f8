"""What is known of an extra spec."""

from collections.abc import Mapping, Sequence
import dataclasses
import functools
import re

from nova_plugin.extra_specs import rules

#: The sources of the built-in definitions.
NOVA, OUTFITTER = 'nova', 'outfitter'

_PLACEHOLDER = re.compile(r'\{(\w+)\}')


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A part of a name that varies."""

    pattern: str
    description: str = ''


@dataclasses.dataclass(frozen=True)
class Definition:
    #: The key, in which ``{x}`` stands for the parameter ``x``.
    name: str
    #: In reStructuredText.
    description: str
    rule: rules.Rule = dataclasses.field(default_factory=rules.Text)
    parameters: Mapping[str, Parameter] = dataclasses.field(
        default_factory=dict
    )
    deprecated: bool = False
    #: The name to use instead, with the same parameters.
    replacement: str | None = None
    #: The virt drivers that act on it. With none, it does not depend on one.
    drivers: Sequence[str] = ()
    #: The other extra specs that it needs. Nothing enforces this.
    requires: Sequence[str] = ()
    #: Who defined it: ``nova``, ``outfitter`` or an entry point.
    source: str = OUTFITTER

    @property
    def status(self) -> str:
        return 'deprecated' if self.deprecated else 'supported'

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        # The pieces are text and parameters by turns.
        pieces = _PLACEHOLDER.split(self.name)
        return re.compile(
            ''.join(
                f'(?P<{x}>{self.parameters[x].pattern})'
                if index % 2
                else re.escape(x)
                for index, x in enumerate(pieces)
            )
        )

    def key(self, **values: str) -> str:
        """Return the name with values, or else nothing, for its parameters."""
        return fill(self.name, values)

    def successor(self, key: str) -> str | None:
        """Return what to write in place of one of a deprecated name's keys."""
        found = self.regex.fullmatch(key)
        if not (found and self.replacement):
            return None
        return fill(self.replacement, found.groupdict())


def fill(name: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda x: values.get(x[1], ''), name)
