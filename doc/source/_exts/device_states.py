"""Directives that show a one-time-use device's states and reason codes."""

import collections
import re
from typing import Any

from sphinx.util import docutils

from nova_plugin.one_time_use import reasons
from nova_plugin.one_time_use import transitions

_ANY_STATE = 'any state'
# The usual cycle of use and cleaning, which is drawn in bold.
_USUAL_EVENTS = {
    transitions.Event.CLAIMED,
    transitions.Event.VACATED,
    transitions.Event.CLEAN_STARTED,
    transitions.Event.CLEAN_SUCCEEDED,
    transitions.Event.RETURNED,
}


class DeviceStates(docutils.SphinxDirective):
    """A diagram of the table of transitions."""

    def run(self) -> list[Any]:
        self.env.note_dependency(transitions.__file__)
        lines = [
            '.. graphviz::',
            '   :alt: The states of a device, and the events between them',
            '',
            '   digraph states {',
            '   graph [nodesep=0.35, ranksep=0.45];',
            '   node [shape=box, style=rounded, fontname="sans-serif"];',
            '   edge [fontname="sans-serif", fontsize=10];',
            *(f'   "{state}";' for state in transitions.State),
            f'   "{_ANY_STATE}" [style="rounded,dashed"];',
        ]
        for (source, target), events in _arrows().items():
            label = ''.join(f' {event} \\l' for event in events)
            style = f'label="{label}"'
            if _USUAL_EVENTS.intersection(events):
                style += ', penwidth=2.5, weight=4'
            lines.append(f'   "{source}" -> "{target}" [{style}];')
        return self.parse_text_to_nodes('\n'.join([*lines, '   }']))


def _arrows() -> dict[tuple[str, str], list[str]]:
    """Group the events by their states. One arrow stands for "any state"."""
    sources = collections.defaultdict(list)
    for source, event, target in transitions.TABLE:
        sources[event, target].append(source.value)
    arrows = collections.defaultdict(list)
    for (event, target), names in sources.items():
        is_universal = len(names) == len(transitions.State)
        for name in [_ANY_STATE] if is_universal else names:
            arrows[name, target.value].append(event.value)
    return arrows


class DeviceReasons(docutils.SphinxDirective):
    """A table of the reason codes, each with the sentences that show it."""

    def run(self) -> list[Any]:
        self.env.note_dependency(reasons.__file__)
        lines = [
            '.. list-table::',
            '   :header-rows: 1',
            '',
            '   * - ``reason_code``',
            '     - ``reason``',
        ]
        for code in reasons.Code:
            first, *others = (
                re.sub(r'\{(\w+)[^}]*\}', r'*\1*\\ ', sentence)
                for sentence in code.sentences
            )
            lines += [f'   * - ``{code}``', f'     - | {first}']
            lines += [f'       | {sentence}' for sentence in others]
        return self.parse_text_to_nodes('\n'.join(lines))


def setup(app: Any) -> dict[str, bool]:
    app.setup_extension('sphinx.ext.graphviz')
    app.add_directive('device-states', DeviceStates)
    app.add_directive('device-reasons', DeviceReasons)
    return {'parallel_read_safe': True}
