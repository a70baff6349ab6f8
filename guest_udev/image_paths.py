"""Writing into a root file system that is not the running one."""

from __future__ import annotations

import contextlib
import os
import pathlib

from guest_udev import errors

_MAX_LINKS = 40
_SELINUX_LABEL = 'security.selinux'


def resolve(root: pathlib.Path, path: str) -> pathlib.Path:
    """Follow a path's links as the guest would, so never out of the root."""
    done: list[str] = []
    remaining, links = path.split('/'), 0
    while remaining:
        part = remaining.pop(0)
        if part == '..':
            del done[-1:]
        elif part in ('', '.'):
            continue
        elif not root.joinpath(*done, part).is_symlink():
            done.append(part)
        elif (links := links + 1) > _MAX_LINKS:
            raise errors.Error(f'{root / path} is in a loop of links.')
        else:
            target = os.readlink(root.joinpath(*done, part))
            if target.startswith('/'):
                done.clear()
            remaining[:0] = target.split('/')
    return root.joinpath(*done)


def prepare(root: pathlib.Path, path: str) -> pathlib.Path:
    """Make a file's folders, and return where the file itself belongs."""
    parent, _, name = path.rpartition('/')
    folder = resolve(root, parent)
    for each in reversed([folder, *folder.parents]):
        if not each.exists():
            each.mkdir()
            each.chmod(0o755)
            label(each)
    return folder / name


def label(path: pathlib.Path) -> None:
    """Give a file its folder's SELinux label, as the guest's kernel would."""
    # The folder has none in an image without SELinux.
    with contextlib.suppress(OSError):
        inherited = os.getxattr(path.parent, _SELINUX_LABEL)
        os.setxattr(path, _SELINUX_LABEL, inherited, follow_symlinks=False)
