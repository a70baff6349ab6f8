"""Measures planning many steps, and listing the drift of 1,000 nodes."""

from collections.abc import Iterator
import contextlib
import functools
import json
import subprocess
import uuid

from ironic import objects as ironic_objects
from ironic.common import context
from ironic.common import service
from ironic.common import states

from benchmarks import arguments
from benchmarks import report
from benchmarks import timing
from ironic_plugin.plan import drift
from ironic_plugin.plan import origins
from ironic_plugin.plan import planning
from ironic_plugin.plan import steps
from ironic_plugin.plan import support

_STEPS = 20
_NODES = 1000
_SETTINGS = 200
_RUNS = 5
_NODE = support.NodeSupport(
    offered=[
        {'interface': 'deploy', 'step': 'deploy', 'priority': 100},
        {
            'interface': 'bios',
            'step': 'apply_configuration',
            'priority': 0,
            'argsinfo': {'settings': {}},
        },
    ],
    ranks={'deploy': 2, 'bios': 1},
)


def _bios_step(name: str, value: object) -> steps.Step:
    return {
        'interface': 'bios',
        'step': 'apply_configuration',
        'priority': 110,
        'args': {'settings': [{'name': name, 'value': value}]},
    }


def _templates(count: int, clash: bool) -> list[steps.Template]:
    return [
        steps.Template(
            f'CUSTOM_{number}',
            [
                _bios_step(
                    f'S{index}' if clash else f'S{number}_{index}', number
                )
                for index in range(_STEPS)
            ],
        )
        for number in range(count)
    ]


def _planning_rows() -> Iterator[report.Row]:
    for clash in (False, True):
        calls = [
            functools.partial(planning.make, _NODE, _templates(count, clash))
            for count in (5, 50)
        ]
        clashes = sum(
            'different values' in text for text in calls[1]().problems
        )
        assert clashes == _STEPS * clash
        few, many = (median * 1000 for median in timing.medians(calls, 21))
        yield report.Row(
            f'Planning templates that {"clash" if clash else "agree"}, ms '
            f'(stock: 5; ours: 50)',
            *(few, many, 'ratio <= 15', many <= few * 15, []),
        )


def _add_nodes(stack: contextlib.ExitStack) -> None:
    """Store active nodes, of which every tenth has a setting changed."""
    # These read options, which have to be parsed first.
    from ironic.db.sqlalchemy import models

    from ironic_plugin import objects
    from ironic_plugin.db import api as db

    admin = context.get_admin_context()
    planned = [_bios_step(f'S{index}', 'On') for index in range(8)]
    template = objects.OutfitterTemplate(
        admin,
        uuid=str(uuid.uuid4()),
        name='CUSTOM_BENCH',
        extra={},
        steps=planned,
    )
    template.create()
    stack.callback(template.destroy)
    record = {
        'result': 'succeeded',
        'started_at': '2026-01-01T00:00:00Z',
        'templates': [
            {'name': template.name, 'digest': drift.digest(planned)}
        ],
        'steps': list(map(origins.recorded, planned * 2)),
    }
    # The sandbox's admin lists only the nodes of its own project.
    owner = ironic_objects.Node.list(admin)[0].owner
    for number in range(_NODES):
        node = db.ironic_db.get_backend().create_node(
            {
                'name': f'bench-{number}',
                'driver': 'redfish',
                'owner': owner,
                'provision_state': states.ACTIVE,
                # No conductor is to poll these nodes.
                'maintenance': True,
                'conductor_group': 'bench',
                'version': ironic_objects.Node.VERSION,
            }
        )
        stack.callback(db.ironic_db.get_backend().destroy_node, node.id)
        db.put_deploy(node.id, {objects.DATA: record})
        rows = [
            {
                'node_id': node.id,
                'name': f'S{index}',
                'value': 'On' if index or number % 10 else 'Off',
            }
            for index in range(_SETTINGS)
        ]
        with db.transaction() as session:
            session.bulk_insert_mappings(models.BIOSSetting, rows)


def _drift_row() -> report.Row:
    def command(words: str) -> int:
        argv = ['openstack', 'baremetal', *words.split(), '-f', 'json']
        return len(json.loads(subprocess.check_output(argv)))

    with contextlib.ExitStack() as stack:
        _add_nodes(stack)
        calls = [
            functools.partial(command, 'node list --long --limit 0'),
            functools.partial(command, 'deploy drift list'),
        ]
        assert calls[0]() >= _NODES and calls[1]() == _NODES // 10
        upstream, ours = timing.medians(calls, _RUNS)
    return report.Row(
        f'{_NODES} nodes, s (stock: node list --long; ours: drift list)',
        *(upstream, ours, 'ratio <= 3', ours <= upstream * 3, []),
    )


def main() -> None:
    as_json = arguments.parse(arguments.parser('plans')).json
    service.prepare_command(['ironic'])
    report.show([*_planning_rows(), _drift_row()], as_json)


if __name__ == '__main__':
    main()
