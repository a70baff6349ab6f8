"""The state folder, the only place that a sandbox writes to."""

from collections.abc import Iterator
import contextlib
import dataclasses
import fcntl
import pathlib
import shutil

from cloud_sandbox import errors

DEFAULT_ROOT = '/var/lib/outfitter-sandbox'
_MARKER = '.outfitter-sandbox'


@dataclasses.dataclass(frozen=True)
class State:
    """The paths within one state folder."""

    root: pathlib.Path

    @property
    def cache(self) -> pathlib.Path:
        """The guest image and the empty schemas, kept between clouds."""
        return self.root / 'cache'

    @property
    def logs(self) -> pathlib.Path:
        """One file for each service, kept until the next cloud starts."""
        return self.root / 'log'

    @property
    def etc(self) -> pathlib.Path:
        return self.root / 'etc'

    @property
    def data(self) -> pathlib.Path:
        return self.root / 'data'

    @property
    def volumes(self) -> pathlib.Path:
        return self.data / 'volumes'

    @property
    def init_record(self) -> pathlib.Path:
        """The file that identifies the process that holds the namespaces."""
        return self.data / 'init'

    @property
    def ready_marker(self) -> pathlib.Path:
        return self.data / 'ready'

    def exists(self) -> bool:
        return (self.root / _MARKER).exists()

    def create(self) -> None:
        """Claim the folder, unless it holds somebody else's files."""
        if self.exists():
            return
        self.root.mkdir(parents=True, exist_ok=True)
        if any(self.root.iterdir()):
            raise errors.SandboxError(
                f'{self.root} holds other files, which the sandbox might '
                f'delete. Give --state-dir an empty or new folder.'
            )
        self.root.chmod(0o700)
        (self.root / _MARKER).touch()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from starting or ending this cloud."""
        with (self.root / _MARKER).open() as marker:
            try:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise errors.SandboxError(
                    f'Another command is starting or stopping the sandbox in '
                    f'{self.root}. Wait for it, or interrupt it.'
                ) from None
            yield

    def reset(self) -> None:
        """Make the empty folders of a new cloud."""
        remove_tree(self.logs)
        for path in (self.cache, self.logs, self.etc, self.volumes):
            path.mkdir(parents=True, exist_ok=True)
        for name in ('home', 'tmp'):
            (self.data / name).mkdir()

    def discard_cloud(self) -> None:
        remove_tree(self.etc)
        remove_tree(self.data)


def remove_tree(path: pathlib.Path) -> None:
    if path.exists():
        shutil.rmtree(path)


# Wherever the folder is, the services see it here. That keeps socket paths
# short, and the user's path out of configuration files.
INSIDE = State(pathlib.Path('/run/sandbox'))
