"""The figures beside their targets, as a table and as a plot."""

from collections.abc import Callable, Mapping
import dataclasses
import json
import pathlib
from typing import Any

from matplotlib import figure
import prettytable

from benchmarks import agents
from benchmarks import clients
from benchmarks import proxies


@dataclasses.dataclass(frozen=True)
class Row:
    measure: str
    #: The figure without Outfitter.
    stock: float
    outfitter: float
    target: str
    met: bool | None
    #: The sides whose guests were still unanswered after that many seconds.
    unfinished: list[str]

    @property
    def ratio(self) -> str:
        if not self.stock or 'outfitter' in self.unfinished:
            return ''
        bound = '< ' if self.unfinished else ''
        return bound + _number(self.outfitter / self.stock)


def _row(
    sides: Mapping[str, Any],
    measure: str,
    value: Callable[[Any], float],
    target: str = '',
    holds: Callable[[float, float], bool] | None = None,
) -> Row:
    upstream, ours = (
        value(sides[agents.METADATA_PATH]),
        value(sides[agents.DISTRIBUTED]),
    )
    unfinished = [
        side
        for side, seconds in (('stock', upstream), ('outfitter', ours))
        if isinstance(seconds, clients.Unfinished)
    ]
    met = None
    if holds:
        met = 'outfitter' not in unfinished and holds(ours, upstream)
    return Row(measure, upstream, ours, target, met, unfinished)


def _agent_rows(sides: Mapping[str, agents.Figures]) -> list[Row]:
    count = sides[agents.DISTRIBUTED].guests
    none = ('0', lambda ours, upstream: ours == 0)
    return [
        _row(
            sides,
            'Time in the extension for a plugged port, ms',
            lambda figures: figures.seconds_per_port * 1000,
            'ratio <= 1/50',
            lambda ours, upstream: ours <= upstream / 50,
        ),
        _row(
            sides,
            f'{count} ports plugged: last guest answered, s',
            lambda figures: figures.plug_seconds,
        ),
        _row(
            sides,
            'Ports plugged and unplugged: failed requests',
            lambda figures: figures.plugging.failed,
            *none,
        ),
        _row(
            sides,
            '... of requests made',
            lambda figures: figures.plugging.requests,
        ),
        _row(
            sides,
            'Agent stopped and restarted: failed requests',
            lambda figures: figures.restart.failed,
            *none,
        ),
        _row(
            sides,
            '... of requests made',
            lambda figures: figures.restart.requests,
        ),
        _row(
            sides,
            'Answers with the wrong identity',
            lambda figures: figures.wrong_answers,
            *none,
        ),
        _row(sides, '... of answers', lambda figures: figures.answers),
        _row(
            sides,
            'HAProxy killed: answering again, s',
            lambda figures: figures.proxy_killed_seconds,
            '<= 3',
            lambda ours, upstream: ours <= 3,
        ),
        _row(
            sides,
            'ovs-vswitchd restarted: last guest answered, s',
            lambda figures: figures.switch_restart_seconds,
            'ratio <= 1/3',
            lambda ours, upstream: ours <= upstream / 3,
        ),
    ]


def _proxy_rows(sides: Mapping[str, proxies.Figures]) -> list[Row]:
    few, many = proxies.FEW, proxies.MANY
    flat = ('<= 1.5', lambda ours, upstream: ours <= 1.5)
    return [
        _row(
            sides,
            f'Proxy requests/s with {proxies.LOADED:,} entries',
            lambda figures: figures.requests_per_second,
            'ratio >= 1.3',
            lambda ours, upstream: ours >= upstream * 1.3,
        ),
        _row(
            sides,
            f'Proxy memory with {many:,} entries, MB',
            lambda figures: figures.memory_bytes[many] / 1e6,
        ),
        _row(
            sides,
            f'... over that with {few}',
            lambda figures: (
                figures.memory_bytes[many] / figures.memory_bytes[few]
            ),
            *flat,
        ),
        _row(
            sides,
            f'Adding an entry to {many:,}, ms',
            lambda figures: figures.add_seconds[many] * 1000,
        ),
        _row(
            sides,
            f'... over adding one to {few}',
            lambda figures: (
                figures.add_seconds[many] / figures.add_seconds[few]
            ),
            *flat,
        ),
    ]


def rows(
    with_agent: Mapping[str, agents.Figures],
    alone: Mapping[str, proxies.Figures],
) -> list[Row]:
    return _agent_rows(with_agent) + _proxy_rows(alone)


def _number(value: float) -> str:
    bound = '> ' if isinstance(value, clients.Unfinished) else ''
    return bound + (f'{value:,.0f}' if value >= 100 else f'{value:.3g}')


def show(rows: list[Row], as_json: bool) -> None:
    if as_json:
        print(json.dumps(list(map(dataclasses.asdict, rows)), indent=2))
    else:
        print(_table(rows))


def _table(measured: list[Row]) -> str:
    result = prettytable.PrettyTable(
        ['Measure', 'Stock', 'Outfitter', 'Ratio', 'Target', 'Met'], align='r'
    )
    result.align['Measure'] = 'l'
    for row in measured:
        result.add_row(
            [
                row.measure,
                _number(row.stock),
                _number(row.outfitter),
                '' if row.measure.startswith('...') else row.ratio,
                row.target,
                {True: 'yes', False: 'NO', None: ''}[row.met],
            ]
        )
    return str(result)


def plot(measured: list[Row], path: pathlib.Path) -> None:
    shown = [
        row
        for row in measured
        if row.ratio and not row.measure.startswith('...')
    ]
    drawing = figure.Figure(figsize=(7, 0.85 * len(shown)), layout='tight')
    for place, row in enumerate(shown, 1):
        axes = drawing.add_subplot(len(shown), 1, place)
        values = (row.outfitter, row.stock)
        bars = axes.barh(
            ['Outfitter', 'Stock'],
            values,
            color=['#1b6ca8', '#b0b0b0'],
        )
        axes.bar_label(bars, list(map(_number, values)), padding=4)
        axes.set_title(row.measure, loc='left', fontsize=10)
        axes.margins(x=0.12)
        axes.set_xticks([])
        axes.set_frame_on(False)
    drawing.savefig(path)
