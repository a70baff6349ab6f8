"""A stand-in for nvme-cli and a drive, for what QEMU cannot emulate.

Its output has the shape that nvme-cli 2.3 to 3.0 print. Run as
``nvme_cli.py MACHINE COMMAND DEVICE [OPTION ...]``.
"""

import json
import os
import pathlib
import shutil
import sys

SIZE = 1 << 18
CONTROLLER = 'sys/bus/pci/devices/0000:81:00.0/nvme/nvme7'
STATUS = {
    0: 'NVM Subsystem has never been sanitized.',
    1: 'Most Recent Sanitize Command Completed Successfully.',
    2: 'Sanitize in Progress.',
    3: 'Most Recent Sanitize Command Failed.',
    4: 'Most Recent Sanitize Command (No-Deallocate After Sanitize) '
    'Completed Successfully.',
}


def show_namespaces(root, drive):
    """Show namespaces as a kernel with multipath does, in subsystem 3."""
    for link in (root / 'sys/block').iterdir():
        shutil.rmtree(link.resolve())
        link.unlink()
    for nsid in drive['attached']:
        folder = root / CONTROLLER / f'nvme3c7n{nsid + 10}'
        folder.mkdir()
        (folder / 'nsid').write_text(str(nsid))
        (root / 'sys/block' / folder.name).symlink_to(folder)


def disk(root, nsid):
    return root / f'dev/nvme3n{nsid + 10}'


def erase(root, drive, nsids):
    for nsid in set(nsids) - set(drive['stubborn']):
        disk(root, nsid).write_bytes(os.urandom(SIZE))


def answer(root, drive, command, options):
    nsid = int(options.get('--namespace-id', '0'), 0)
    match command:
        case 'id-ctrl':
            return drive['id']
        case 'id-ns':
            return {
                'flbas': 1,
                'lbafs': [{'ms': 8, 'ds': 9}, {'ms': 0, 'ds': 12}],
            }
        case 'smart-log':
            return drive['smart']
        case 'list-ctrl':
            found = [{'ctrl_id': number} for number in drive['controllers']]
            return {'num_ctrl': len(found), 'ctrl_list': found}
        case 'list-ns':
            found = drive['allocated' if '--all' in options else 'attached']
            return {'nsid_list': [{'nsid': number} for number in found]}
        case 'sanitize-log':
            # Each look at the log is a moment later.
            code = drive['log'].pop(0) if drive['log'][1:] else drive['log'][0]
            status = {'status': f'({code}) {STATUS[code]}', 'global_erased': 0}
            log = {'sprog': 0, 'sstat': status, 'cdw10_info': drive['action']}
            return {'nvme7': log}
        case 'sanitize':
            if drive['log'][0] == 2:
                sys.exit('NVMe status: Sanitize In Progress')
            if drive['outcome']:
                drive['log'] = [2, drive['outcome']]
                drive['action'] = int(options['--sanact'])
                erase(root, drive, drive['allocated'])
        case 'format':
            erase(root, drive, [nsid])
        case 'create-ns':
            assert int(options['--nsze']) << 12 == int(drive['id']['unvmcap'])
            drive['allocated'].append(9)
            disk(root, 9).write_bytes(b'deleted!' * (SIZE // 8))
        case 'attach-ns':
            drive['attached'].append(nsid)
        case 'delete-ns':
            drive['allocated'].remove(nsid)
            drive['attached'].remove(nsid)
        case 'ns-rescan':
            show_namespaces(root, drive)
    return None


def main(folder, command, device, *words):
    root = pathlib.Path(folder)
    drive = json.loads((root / 'drive').read_text())
    assert device == str(root / 'dev/nvme7')
    if command in drive['refuses']:
        sys.exit('NVMe status: Invalid Field in Command')
    options = dict(word.partition('=')[::2] for word in words)
    if output := answer(root, drive, command, options):
        print(json.dumps(output, indent=2))
    else:
        drive['done'].append(' '.join([command, *words]))
    (root / 'drive').write_text(json.dumps(drive))


if __name__ == '__main__':
    main(*sys.argv[1:])
