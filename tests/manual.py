"""The Python samples and the commands of the manual, for tests to run."""

import re
import textwrap

import tests

SOURCE = tests.ROOT / 'doc/source'

_BLOCK = re.compile(
    r'^(?P<indent> *)\.\. (?:code-block|code|sourcecode):: *py(?:thon3?)? *\n'
    r'(?P<options>(?:(?P=indent) +:.*\n)*)'
    r'(?P<code>(?: *\n|(?P=indent) +.*\n?)+)',
    re.MULTILINE,
)


def samples_in(text):
    """Yield the ``:name:``, or None, and the code of each Python block."""
    for block in _BLOCK.finditer(text):
        name = re.search(r':name: (\S+)', block['options'])
        yield name and name[1], textwrap.dedent(block['code'])


def samples():
    for page in [tests.ROOT / 'README.rst', *sorted(SOURCE.rglob('*.rst'))]:
        yield from samples_in(page.read_text())


def commands(page):
    """Return the shell commands that a page gives a user who is not root."""
    text = re.sub(r'\\\n *', '', (SOURCE / f'{page}.rst').read_text())
    return re.findall(r'^ +\$ (.*)', text, re.MULTILINE)


def sample(name):
    return dict(samples())[name]


def run_sample(name, **variables):
    """Run a sample with the variables that it assumes. Return its output."""
    printed = []
    variables['print'] = printed.append
    exec(compile(sample(name), name, 'exec'), variables)
    return printed
