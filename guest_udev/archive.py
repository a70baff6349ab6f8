"""Packing the tool into one file."""

from __future__ import annotations

import ast
from importlib import resources
import io
import tokenize
import zipfile

_CAN_HAVE_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef)
# Any Python 3 can run this.
_MAIN = """\
import sys
if sys.version_info < (3, 9):
    sys.exit(
        'outfitter-udev: It needs Python 3.9 or later, and python3 is %d.%d.'
        % tuple(sys.version_info[:2])
    )
from guest_udev import cli
sys.exit(cli.main())
"""


def program() -> bytes:
    """Return this package as an executable zip archive."""
    files = {'__main__.py': _MAIN.encode()}
    for file in resources.files(__package__).iterdir():
        name = f'{__package__}/{file.name}'
        if file.name.endswith('.py'):
            files[name] = _without_prose(file.read_bytes().decode()).encode()
        elif file.name.endswith(('.rules', '.service')):
            files[name] = file.read_bytes()
    content = io.BytesIO()
    content.write(b'#!/usr/bin/python3 -I\n')
    with zipfile.ZipFile(content, 'w') as archive:
        for name in sorted(files):
            # With ZipInfo's fixed date, the result is always the same.
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return content.getvalue()


def _without_prose(source: str) -> str:
    """Blank a module's comments and docstrings. Its line numbers stay.

    ast.unparse would be shorter, but a newer Python's output need not run on
    a guest's older Python.
    """
    lines = source.split('\n')
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _CAN_HAVE_DOCSTRING) and ast.get_docstring(node):
            docstring = node.body[0]
            rows = slice(docstring.lineno - 1, docstring.end_lineno)
            lines[rows] = [''] * len(lines[rows])
            # An empty docstring stays, as a class may have no other body.
            lines[rows.start] = ' ' * docstring.col_offset + "''"
    return '\n'.join(lines)
