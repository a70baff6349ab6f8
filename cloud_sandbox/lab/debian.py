"""A Debian guest with systemd, udev and cloud-init, for the slow tests.

``python -m cloud_sandbox.lab.debian STATE_DIR`` builds it into the cache. That
downloads packages, so it runs outside the sandbox's network.
"""

import pathlib
import shutil
import sys
import tempfile

from cloud_sandbox import cache
from cloud_sandbox import image
from cloud_sandbox import process
from cloud_sandbox import state

FOLDER = 'debian'
DISK = 'disk'
# The userspace datapath does not finish offloaded checksums.
COMMAND_LINE = (
    'root=LABEL=root rw console=ttyS0 quiet virtio_net.csum=0 virtio_net.gso=0'
)

_PACKAGES = (
    'cloud-init',
    'e2fsprogs',
    'fdisk',
    'ifupdown',
    'iproute2',
    'isc-dhcp-client',
    'linux-image-cloud-amd64',
    'openssh-server',
    'python3-cffi-backend',
    'systemd-sysv',
    'udev',
)
_SETTINGS = """\
datasource_list: [ConfigDrive, OpenStack]
disable_root: false
locale: false
ssh_genkeytypes: [ed25519]
"""


def ensure(folder: state.State) -> None:
    entry = cache.Entry(
        folder.cache, FOLDER, [pathlib.Path(__file__).read_bytes()]
    )
    if not entry.is_current():
        process.progress('Building the Debian guest (kept for next time)')
        entry.fill(_build)


def _build(target: pathlib.Path) -> None:
    with tempfile.TemporaryDirectory(dir=target) as name:
        root = pathlib.Path(name, 'root')
        # Its mounts stay in a namespace, and go with it.
        process.run(
            *('unshare', '--mount', 'mmdebstrap', '--variant=essential'),
            f'--include={",".join(_PACKAGES)}',
            *('bookworm', root),
        )
        (root / 'etc/cloud/cloud.cfg.d/99-lab.cfg').write_text(_SETTINGS)
        (root / 'etc/fstab').write_text('LABEL=root / ext4 defaults 0 0\n')
        shutil.copy(root / 'vmlinuz', target / image.KERNEL)
        shutil.copy(root / 'initrd.img', target / image.RAMDISK)
        process.run(
            *('mke2fs', '-q', '-t', 'ext4', '-L', 'root', '-d', root),
            *(target / DISK, '900M'),
        )


if __name__ == '__main__':
    ensure(state.State(pathlib.Path(sys.argv[1])))
