"""The ``outfitter-udev-packages`` command, which builds a .deb and an .rpm."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from importlib import metadata
from importlib import resources
import pathlib
import re
import shutil
import sys
import tempfile

from guest_udev import archive
from guest_udev import errors
from guest_udev import install
from guest_udev import programs

_NAME = 'outfitter-udev'
_SUMMARY = "Name an OpenStack guest's NICs and disks by their tags"
_DRACUT = 'usr/lib/dracut/modules.d/50outfitter-udev'
_INITRAMFS_TOOLS = 'usr/share/initramfs-tools'
_SCRIPTS = {
    'usr/lib/outfitter-udev/early-rules': 'early-rules.sh',
    f'{_DRACUT}/module-setup.sh': 'dracut-module-setup.sh',
    f'{_DRACUT}/outfitter-udev.sh': 'dracut-hook.sh',
}
_DEBIAN_SCRIPTS = {
    f'{_INITRAMFS_TOOLS}/hooks/{_NAME}': 'initramfs-tools-hook.sh',
    f'{_INITRAMFS_TOOLS}/scripts/init-top/{_NAME}': (
        'initramfs-tools-init-top.sh'
    ),
    'DEBIAN/postinst': 'after-change.sh',
    'DEBIAN/postrm': 'after-change.sh',
}
_CONTROL = """\
Package: {name}
Version: {version}
Architecture: all
Maintainer: Outfitter
Section: admin
Priority: optional
Depends: iproute2, python3 (>= 3.9), systemd, udev
Description: {summary}
"""
_SPEC = """\
Name: {name}
Version: {version}
Release: 1
Summary: {summary}
License: Apache-2.0
BuildArch: noarch
AutoReqProv: no
Requires: iproute, python3 >= 3.9, systemd, systemd-udev

%description
{summary}.

%install
cp -a '{tree}/.' '%{{buildroot}}'

%post
{script}
%postun
{script}
%files
%dir /usr/lib/outfitter-udev
%dir /{dracut}
{files}
"""


def build_deb(work: pathlib.Path, version: str) -> pathlib.Path:
    tree = _tree(work / 'deb', {**_SCRIPTS, **_DEBIAN_SCRIPTS})
    control = _CONTROL.format(name=_NAME, version=version, summary=_SUMMARY)
    _write(tree, 'DEBIAN/control', control.encode(), 0o644)
    _write(
        tree, 'DEBIAN/triggers', b'activate-noawait update-initramfs\n', 0o644
    )
    package = work / f'{_NAME}_{version}_all.deb'
    programs.run(
        *('dpkg-deb', '--build', '--root-owner-group', '-Zgzip', tree, package)
    )
    return package


def build_rpm(work: pathlib.Path, version: str) -> pathlib.Path:
    tree = _tree(work / 'rpm', _SCRIPTS)
    spec = work / f'{_NAME}.spec'
    spec.write_text(
        _SPEC.format(
            name=_NAME,
            version=version,
            summary=_SUMMARY,
            tree=tree,
            script=_script('after-change.sh').decode(),
            dracut=_DRACUT,
            files='\n'.join(
                f'/{path.relative_to(tree)}'
                for path in sorted(tree.rglob('*'))
                if path.is_file()
            ),
        )
    )
    programs.run(
        *('rpmbuild', '-bb', spec, '--define', f'_topdir {work}'),
        *('--define', f'_dbpath {work}/db'),
        # Some distributions' scripts would rewrite the program's first line.
        *('--define', '__os_install_post %{nil}'),
    )
    return next(work.glob('RPMS/noarch/*.rpm'))


def _tree(root: pathlib.Path, scripts: dict[str, str]) -> pathlib.Path:
    _write(root, install.PROGRAM, archive.program(), 0o755)
    for path, content in install.configuration('usr/lib').items():
        _write(root, path, content, 0o644)
    for path, name in scripts.items():
        _write(root, path, _script(name), 0o755)
    for folder in (root, *filter(pathlib.Path.is_dir, root.rglob('*'))):
        folder.chmod(0o755)
    return root


def _write(root: pathlib.Path, path: str, content: bytes, mode: int) -> None:
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_bytes(content)
    (root / path).chmod(mode)


def _script(name: str) -> bytes:
    return (resources.files(__package__) / name).read_bytes()


def _version() -> str:
    """Return Outfitter's version, with a pre-release before its release."""
    public = metadata.version('outfitter').partition('+')[0]
    return re.sub(r'\.?(?=a|b|rc|dev)', '~', public, count=1)


def main(argv: Sequence[str] | None = None) -> int:
    builders = {'deb': build_deb, 'rpm': build_rpm}
    parser = argparse.ArgumentParser(
        prog='outfitter-udev-packages',
        description='Build packages of outfitter-udev, with its initramfs '
        'hooks. This needs dpkg-deb and rpmbuild.',
    )
    parser.add_argument('folder', type=pathlib.Path, help='where to put them')
    parser.add_argument('--only', choices=builders, help='build only one')
    arguments = parser.parse_args(argv)
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for kind in [arguments.only] if arguments.only else builders:
            with tempfile.TemporaryDirectory() as work:
                package = builders[kind](pathlib.Path(work), _version())
                print(shutil.copy(package, arguments.folder))
    except (errors.Error, OSError) as exc:
        print(f'{parser.prog}: {exc}', file=sys.stderr)
        return 1
    return 0
