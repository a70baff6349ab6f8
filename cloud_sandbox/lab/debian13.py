"""A Debian 13 guest with no guest tool, cloud-init or network configuration.

It mounts two disks by their tags, and reports its names on its console.
``python -m cloud_sandbox.lab.debian13 STATE_DIR`` builds its root file system
into the cache. That downloads packages, so it runs outside the sandbox.
"""

import pathlib
import sys

from cloud_sandbox import cache
from cloud_sandbox import process
from cloud_sandbox import state

FOLDER = 'debian13'
ROOT = 'root'

_PACKAGES = (
    # With D-Bus, logind answers the power button of a soft reboot.
    'dbus',
    'dracut-core',
    'e2fsprogs',
    'fdisk',
    'initramfs-tools',
    'iproute2',
    'linux-image-cloud-amd64',
    'python3',
    'systemd-sysv',
    'udev',
)
_FILES = {
    'etc/fstab': """\
/dev/disk/by-tag/database /srv ext4 x-systemd.makefs 0 0
/dev/disk/by-tag/scratch /mnt ext4 x-systemd.makefs 0 0
""",
    'etc/rc.local': """\
#!/bin/sh
# A disk of 4 GiB gets a partition.
for disk in $(lsblk -dnpo NAME -Q 'SIZE == 4G'); do
    echo ,1G | sfdisk -q --wipe always "$disk"
done
udevadm settle
dmesg --console-off
exec python3 /etc/report.py >/dev/ttyS0
""",
    'etc/report.py': """\
import base64, glob, json, os, subprocess

def output(*command):
    return subprocess.check_output(command, text=True)

def gib(device):
    return int(output('blockdev', '--getsize64', device)) / 2**30

report = {
    'boot': open('/proc/sys/kernel/random/boot_id').read(),
    'links': {
        path.removeprefix('/dev/disk/'): gib(path)
        for path in glob.glob('/dev/disk/**/by-tag/*', recursive=True)
    },
    'mounts': {
        path: gib(output('findmnt', '-no', 'SOURCE', path).strip())
        for path in ('/srv', '/mnt')
    },
    'nics': {
        name: nic['address']
        for nic in json.loads(output('ip', '-json', 'link'))
        for name in nic.get('altnames', ())
        if name.startswith('tag-')
    },
    'uses_tool': os.path.exists('/run/outfitter-udev/document.json'),
}
print('REPORT', base64.b64encode(json.dumps(report).encode()).decode(), 'END')
""",
}


def ensure(folder: state.State) -> None:
    entry = cache.Entry(
        folder.cache, FOLDER, [pathlib.Path(__file__).read_bytes()]
    )
    if not entry.is_current():
        process.progress('Building the Debian 13 guest (kept for next time)')
        entry.fill(_build)


def _build(target: pathlib.Path) -> None:
    root = target / ROOT
    # Its mounts stay in a namespace, and go with it.
    process.run(
        *('unshare', '--mount', 'mmdebstrap', '--variant=essential'),
        f'--include={",".join(_PACKAGES)}',
        *('trixie', root),
    )
    for name, content in _FILES.items():
        (root / name).write_text(content)
    (root / 'etc/rc.local').chmod(0o755)
    # A login prompt would hang up the console while the report is written.
    (root / 'etc/systemd/system/serial-getty@.service').symlink_to('/dev/null')


if __name__ == '__main__':
    ensure(state.State(pathlib.Path(sys.argv[1])))
