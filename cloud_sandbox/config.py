"""Rendering the templates into a cloud's configuration files."""

import configparser
import dataclasses
import io
import pathlib
import sys
import sysconfig

import jinja2

from cloud_sandbox import catalog
from cloud_sandbox import compat
from cloud_sandbox import state

TEMPLATES = pathlib.Path(__file__).with_name('templates')
# These are included in other files, or rendered later for lab hosts.
_FRAGMENT_FOLDERS = ('include/', 'lab/', 'plugins/', 'stock/')


@dataclasses.dataclass(frozen=True)
class Renderer:
    """Renders the files of a cloud with the plugins, or without them."""

    stock: bool

    def render(self, name: str, **values: object) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            trim_blocks=True,
        )
        return environment.get_template(name).render(
            catalog=catalog,
            compat=compat,
            data=state.INSIDE.data,
            etc=state.INSIDE.etc,
            logs=state.INSIDE.logs,
            packaged_etc=_packaged_etc(),
            python=sys.executable,
            root=state.INSIDE.root,
            stock=self.stock,
            **values,
        )

    def write_all(self, target: pathlib.Path) -> None:
        for name in jinja2.FileSystemLoader(TEMPLATES).list_templates():
            if not name.startswith(_FRAGMENT_FOLDERS):
                path = target / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(self.render(name))
        (target / 'nova/api-paste.ini').write_text(self.nova_paste())

    def nova_paste(self) -> str:
        """Edit Nova's own paste file as the manual tells operators to."""
        paste = configparser.RawConfigParser(delimiters='=:')
        paste.read_string((_packaged_etc() / 'nova/api-paste.ini').read_text())
        if not self.stock:
            for name in (
                'plugins/api-paste.ini',
                'plugins/metadata-paste.ini',
            ):
                edits = configparser.RawConfigParser()
                edits.read_string(self.render(name))
                for section in edits.sections():
                    paste[section] = edits[section]
        text = io.StringIO()
        paste.write(text)
        return text.getvalue()


def _packaged_etc() -> pathlib.Path:
    """Return the folder where the services' wheels put their files."""
    return pathlib.Path(sysconfig.get_path('data')) / 'etc'
