"""A stand-in for nvme-cli, which turns a command line into admin commands.

It accepts only what every version from 2.3 to 3 accepts and answers alike. The
slow tier runs the same tests with real builds in its place.
"""

import argparse
import functools
import json
import struct

from tests.unit.nova_plugin.one_time_use import nvme_controller

_LOGS = {'smart-log': 0x02, 'fw-log': 0x03, 'sanitize-log': 0x81}
_PAGES = ('id-ctrl', 'id-ns', 'id-ns-granularity', 'list-ctrl', *_LOGS)
# The numeric options of each command, with the bits that they have.
_OPTIONS = {
    **{command: {} for command in _PAGES},
    'id-ns': {'namespace-id': 32},
    'list-ctrl': {'namespace-id': 32},
    'list-ns': {},
    'create-ns': {
        **{'nsze': 64, 'ncap': 64, 'timeout': 31},
        **{'flbas': 8, 'dps': 8, 'nmic': 8},
    },
    'delete-ns': {'namespace-id': 32, 'timeout': 31},
    'attach-ns': {'namespace-id': 32, 'controllers': 16},
    'detach-ns': {'namespace-id': 32, 'controllers': 16},
    'sanitize': {'sanact': 8},
    'admin-passthru': {
        **{'opcode': 8, 'namespace-id': 32},
        **{'cdw10': 32, 'timeout': 31},
    },
    'ns-rescan': {},
}


def _number(bits, text):
    assert 0 <= int(text) < 1 << bits, text
    return int(text)


def _parse(command, words):
    parser = argparse.ArgumentParser(command, allow_abbrev=False)
    for name, bits in _OPTIONS[command].items():
        number = functools.partial(_number, bits)
        parser.add_argument(f'--{name}', type=number, default=0)
    if command in _PAGES:
        # Their JSON differs. In 2.8, the sanitize status is its own key.
        parser.add_argument(
            '--output-format', choices=['binary'], required=True
        )
    if command == 'list-ns':
        parser.add_argument('--output-format', choices=['json'], required=True)
        parser.add_argument('--all', action='store_true')
    if command == 'id-ns':
        parser.add_argument('--force', action='store_true')
    return parser.parse_args(words)


def run(drive, command, words):
    """Return the exit status, the output and the errors of a command."""
    try:
        return 0, _output(drive, command, _parse(command, words)), b''
    except nvme_controller.Error as exc:
        return 1, b'', f'NVMe status: {exc}({exc.status:#x})\n'.encode()


def _output(drive, command, options):
    def execute(*fields):
        return drive.controller.execute(*fields, timeout=timeout)[0]

    nsid = getattr(options, 'namespace_id', 0)
    timeout = getattr(options, 'timeout', 0)
    match command:
        case 'id-ctrl':
            return execute(0x06, 0, 0x01)
        case 'id-ns':
            return execute(0x06, nsid, 0x11 if options.force else 0x00)
        case 'id-ns-granularity':
            return execute(0x06, 0, 0x16)
        case 'list-ctrl':
            return execute(0x06, nsid, 0x12 if nsid else 0x13)
        case 'list-ns':
            page = execute(0x06, 0, 0x10 if options.all else 0x02)
            ids = filter(None, struct.unpack('<1024I', page))
            found = [{'nsid': number} for number in ids]
            return json.dumps({'nsid_list': found}).encode()
        case 'smart-log' | 'fw-log' | 'sanitize-log':
            return execute(0x02, nvme_controller.ALL, _LOGS[command])
        case 'create-ns':
            data = struct.pack(
                '<QQ10xB2xBB',
                *(options.nsze, options.ncap),
                *(options.flbas, options.dps, options.nmic),
            )
            # Version 3 does not print the new identifier.
            return execute(0x0D, 0, 0, data)
        case 'delete-ns':
            return execute(0x0D, nsid, 1)
        case 'attach-ns' | 'detach-ns':
            data = struct.pack('<HH', 1, options.controllers)
            return execute(0x15, nsid, int(command == 'detach-ns'), data)
        case 'sanitize':
            return execute(0x84, 0, options.sanact)
        case 'admin-passthru':
            return execute(options.opcode, nsid, options.cdw10)
    drive.rescan()
    return b''
