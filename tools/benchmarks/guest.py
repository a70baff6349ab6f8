"""Measures the guest tool's answer to udev, among few disks and many.

The guest is a made-up sysfs. This needs no sandbox.
"""

import functools
import json
import pathlib
import tempfile

from benchmarks import arguments
from benchmarks import report
from benchmarks import timing
from guest_udev import document
from guest_udev import matching
from guest_udev import state
from guest_udev import sysfs
from guest_udev import udev

_COUNTS = (25, 250)
_CONTROLLER = '0000:00:09.0'


def _make_guest(root: pathlib.Path, count: int) -> None:
    """Write a guest whose tagged SCSI disks have no serial."""
    (root / 'sys/class/block').mkdir(parents=True)
    units = [f'0:0:{number}' for number in range(count)]
    for number, unit in enumerate(units):
        name = f'disk{number}'
        path = root / f'sys/devices/{_CONTROLLER}/0:{unit}/block/{name}'
        path.mkdir(parents=True)
        (root / 'sys/class/block' / name).symlink_to(path)
    entries = [
        {
            'type': 'disk',
            'bus': 'scsi',
            'controller': _CONTROLLER,
            'unit': unit,
            'tags': [f'tag{unit}'],
            'address_trusted': True,
            'disks_without_serial': units,
        }
        for unit in units
    ]
    content = json.dumps({'devices': entries}).encode()
    parsed = document.parse(content, document.Origin.CONFIG_DRIVE)
    state.State(root).current.write(state.Saved(parsed, None))


def _answer(root: pathlib.Path, count: int) -> None:
    """Do the work of ``outfitter-udev properties``, less starting Python."""
    saved = state.State(root).current.read()
    assert saved
    matches = matching.resolve(saved.document, sysfs.Sysfs(root).machine())
    assert len(udev.properties(matches)) == count


def main() -> None:
    as_json = arguments.parse(arguments.parser('guest')).json
    with tempfile.TemporaryDirectory() as folder:
        calls = []
        for count in _COUNTS:
            root = pathlib.Path(folder, str(count)).resolve()
            _make_guest(root, count)
            calls.append(functools.partial(_answer, root, count))
        few, many = (median * 1000 for median in timing.medians(calls, 41))
    row = report.Row(
        f'One call, ms (stock: {_COUNTS[0]} disks; ours: {_COUNTS[1]})',
        *(few, many, 'ratio <= 12', many <= few * 12, []),
    )
    report.show([row], as_json)


if __name__ == '__main__':
    main()
