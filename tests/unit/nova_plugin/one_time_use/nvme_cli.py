"""A stand-in for nvme-cli, which turns a command line into an admin command.

It has only the commands that every version from 2.3 to 3 answers alike. The
slow tier runs the same tests with real builds in its place.
"""

import argparse
import functools
import pathlib

from tests.unit.nova_plugin.one_time_use import nvme_controller

# The numeric options of admin-passthru, with the bits that they have.
_NUMBERS = {
    'opcode': 8,
    'namespace-id': 32,
    'cdw10': 32,
    'data-len': 32,
    'timeout': 31,
}


def _number(bits, text):
    assert 0 <= int(text) < 1 << bits, text
    return int(text)


@functools.cache
def _parser():
    parser = argparse.ArgumentParser('admin-passthru', allow_abbrev=False)
    for name, bits in _NUMBERS.items():
        number = functools.partial(_number, bits)
        parser.add_argument(f'--{name}', type=number, default=0)
    for name in ('read', 'write', 'raw-binary'):
        parser.add_argument(f'--{name}', action='store_true')
    parser.add_argument('--input-file', type=pathlib.Path)
    return parser


def run(drive, command, words):
    """Return the exit status, the output and the errors of a command."""
    if command == 'ns-rescan':
        drive.rescan()
        return 0, b'', b''
    assert command == 'admin-passthru', command
    options = _parser().parse_args(words)
    data = options.input_file.read_bytes() if options.write else b''
    try:
        page, _ = drive.controller.execute(
            *(options.opcode, options.namespace_id, options.cdw10),
            *(data[: options.data_len], options.timeout),
        )
    except nvme_controller.Error as exc:
        return 1, b'', f'NVMe status: {exc}({exc.status:#x})\n'.encode()
    page = page[: options.data_len]
    output = page if options.raw_binary else page.hex(' ').encode()
    return 0, output, b'Admin Command is Success and result: 0x00000000\n'
