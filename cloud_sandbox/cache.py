"""Folders that are slow to make, kept from one cloud to the next."""

from collections.abc import Callable, Iterable
import hashlib
import pathlib

from cloud_sandbox import state


class Entry:
    """A cached folder, valid for as long as its inputs stay the same."""

    def __init__(
        self, cache: pathlib.Path, name: str, inputs: Iterable[bytes]
    ) -> None:
        self.path = cache / name
        self._stamp = cache / f'{name}.inputs'
        digest = hashlib.sha256()
        for part in inputs:
            digest.update(hashlib.sha256(part).digest())
        self._digest = digest.hexdigest()

    def is_current(self) -> bool:
        return (
            self.path.is_dir()
            and self._stamp.exists()
            and self._stamp.read_text() == self._digest
        )

    def fill(self, build: Callable[[pathlib.Path], object]) -> None:
        """Have ``build`` fill the folder. An interrupted one is not used."""
        self._stamp.unlink(missing_ok=True)
        state.remove_tree(self.path)
        self.path.mkdir()
        build(self.path)
        self._stamp.write_text(self._digest)
