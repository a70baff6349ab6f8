"""Debian's kernel, with busybox ramdisks for the guest and for the lab."""

import gzip
import pathlib
import re
import shutil
import subprocess
import tempfile

from cloud_sandbox import cache
from cloud_sandbox import errors
from cloud_sandbox import process
from cloud_sandbox import state

FOLDER = 'image'
KERNEL = 'kernel'
RAMDISK = 'ramdisk'
LAB_RAMDISK = 'lab-ramdisk'

_HERE = pathlib.Path(__file__).parent
_RAMDISKS = {RAMDISK: _HERE / 'guest', LAB_RAMDISK: _HERE / 'lab/ramdisk'}
_HOST_PROGRAMS = ('busybox', 'dropbear', 'blkid')
_KERNEL_PACKAGE = 'linux-image-amd64'


def ensure(folder: state.State) -> None:
    """Build the image unless it is cached.

    This downloads the kernel, so it runs outside the sandbox's network.
    """
    sources = [pathlib.Path(__file__)]
    for files in _RAMDISKS.values():
        sources += sorted(files.rglob('*'))
    entry = cache.Entry(
        folder.cache,
        FOLDER,
        (path.read_bytes() for path in sources if path.is_file()),
    )
    if not entry.is_current():
        process.progress('Building the guest image (kept for next time)')
        entry.fill(_build)


def _build(target: pathlib.Path) -> None:
    with tempfile.TemporaryDirectory(dir=target) as name:
        work = pathlib.Path(name)
        package = _unpack_kernel(work)
        release = next(package.glob('lib/modules/*')).name
        process.run('depmod', '--basedir', package, release)
        shutil.copy(next(package.glob('boot/vmlinuz-*')), target / KERNEL)
        for ramdisk, files in _RAMDISKS.items():
            root = work / ramdisk
            shutil.copytree(files, root)
            for path in root.rglob('*'):
                path.chmod(0o755)  # A wheel does not keep the scripts' modes.
            _add_modules(package, release, root)
            for program in _HOST_PROGRAMS:
                _add_program(program, root)
            (target / ramdisk).write_bytes(_archive(root))


def _unpack_kernel(work: pathlib.Path) -> pathlib.Path:
    # The kernel is unpacked, not installed: the host must not boot it.
    options = ('-o', f'Dir::Cache={work}', '-o', 'APT::Sandbox::User=root')
    try:
        depends = process.run(
            'apt-cache', *options, 'depends', _KERNEL_PACKAGE
        )
        found = re.search(r'Depends: (linux-image-\S+)', depends)
        if not found:
            raise errors.SandboxError(f'APT does not list {_KERNEL_PACKAGE}.')
        process.run('apt-get', *options, 'download', found[1], cwd=work)
    except errors.SandboxError as exc:
        raise errors.SandboxError(
            f'The guest\'s kernel could not be downloaded. Run "apt-get '
            f'update" and try again. {exc}'
        ) from exc
    package = work / 'package'
    process.run('dpkg-deb', '--extract', next(work.glob('*.deb')), package)
    return package


def _add_modules(
    package: pathlib.Path, release: str, root: pathlib.Path
) -> None:
    """Copy the modules that the guest loads, and those that they need."""
    wanted = [
        line.split()[0]
        for line in (root / 'etc/modules').read_text().splitlines()
        if line and not line.startswith('#')
    ]
    plan = process.run(
        'modprobe',
        f'--dirname={package}',
        f'--set-version={release}',
        '--config=/dev/null',
        '--show-depends',
        '--all',
        *wanted,
    )
    for module in re.findall(r'^insmod (.+\.ko)', plan, re.MULTILINE):
        _copy(module, root / pathlib.Path(module).relative_to(package))
    process.run('depmod', '--basedir', root, release)


def _add_program(name: str, root: pathlib.Path) -> None:
    path = shutil.which(name, path=process.SEARCH_PATH)
    assert path, 'checked with the prerequisites'
    _copy(path, root / 'bin' / name)
    # ldd fails on a static program, which needs nothing more.
    listing = subprocess.run(['ldd', path], capture_output=True, text=True)
    for library in re.findall(r'(/\S+) \(0x', listing.stdout):
        _copy(library, root / library.lstrip('/'))


def _copy(source: str, target: pathlib.Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _archive(root: pathlib.Path) -> bytes:
    names = sorted(str(path.relative_to(root)) for path in root.rglob('*'))
    archive = subprocess.run(
        [root / 'bin/busybox', 'cpio', '-o', '-H', 'newc'],
        cwd=root,
        input='\n'.join(names).encode(),
        capture_output=True,
        check=True,
    )
    return gzip.compress(archive.stdout, compresslevel=3)
