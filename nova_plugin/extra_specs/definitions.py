"""The definition of an extra spec. Operators' packages use these classes."""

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
    """A variable part of a definition's name, such as a NUMA node's number."""

    pattern: str
    description: str = ''


@dataclasses.dataclass(frozen=True)
class Definition:
    #: The key, in which ``{num}`` stands for the parameter ``num``.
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
    #: The virt drivers that act on it. Empty if it works with any driver.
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
        # The pieces alternate between literal text and parameter names.
        pieces = _PLACEHOLDER.split(self.name)
        return re.compile(
            ''.join(
                f'(?P<{piece}>{self.parameters[piece].pattern})'
                if index % 2
                else re.escape(piece)
                for index, piece in enumerate(pieces)
            )
        )

    def key(self, **values: str) -> str:
        """Fill in the name's parameters, leaving out any with no value."""
        return _fill(self.name, values)

    def replacement_for(self, key: str) -> str | None:
        """Return the key to use in place of a deprecated key."""
        match = self.regex.fullmatch(key)
        if not (match and self.replacement):
            return None
        return _fill(self.replacement, match.groupdict())


def _fill(name: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], ''), name)
