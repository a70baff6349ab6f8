"""The limits on the names, numbers and sizes in a request."""

from collections.abc import Sequence
import json
import re
from typing import Any

from ironic_plugin.api import errors
from ironic_plugin.plan import json_values
from ironic_plugin.plan import rules
from ironic_plugin.plan import steps
from outfitter import json_body
from outfitter.errors import Code

# The size of Ironic's columns for a trait and for a step's name.
_MAX_NAME = 255
CONTROL_CHARACTER = re.compile(r'[\x00-\x1f\x7f-\x9f]')


def check_name(kind: str, name: str) -> None:
    """Check what Ironic's schemas miss: their ``$`` allows a final newline.

    :param kind: What is named, as a message starts: ``The alias``.
    """
    if len(name) > _MAX_NAME:
        raise errors.Refused(
            Code.REQUEST_INVALID,
            f'{kind} can have at most {_MAX_NAME} characters.',
        )
    if CONTROL_CHARACTER.search(name):
        raise errors.Refused(
            Code.REQUEST_INVALID, f'{kind} {name!a} has a control character.'
        )
    if not name.isascii():
        raise errors.Refused(
            Code.REQUEST_INVALID, f'{kind} {name!a} is not ASCII.'
        )


def check_priorities(written: Sequence[steps.Step]) -> None:
    """Check steps that match Ironic's schema, before they are converted."""
    for step in written:
        # A priority may be a string, with more digits than int() accepts.
        if (
            len(str(step['priority'])) > len(str(steps.MAX_PRIORITY))
            or int(step['priority']) > steps.MAX_PRIORITY
        ):
            raise errors.Refused(
                Code.REQUEST_INVALID,
                f'A priority is at most {steps.MAX_PRIORITY}.',
            )


def check_steps(written: Sequence[steps.Step]) -> None:
    for step in written:
        check_name('The step name', step['step'])
    for problem in rules.oversized(written):
        raise errors.Refused(Code.TEMPLATE_TOO_LARGE, problem)


def check_counts(template: dict[str, Any]) -> None:
    """Check a template's lists before its schema, which is slow on many."""
    for name, most in (
        ('steps', rules.MAX_STEPS),
        ('aliases', rules.MAX_ALIASES),
    ):
        items = template.get(name)
        if isinstance(items, list) and len(items) > most:
            raise errors.Refused(
                Code.TEMPLATE_TOO_LARGE,
                f'A template has at most {most} {name}.',
            )


def check_fields(fields: dict[str, Any]) -> None:
    """Check the fields of a template that are about to be written.

    Its other fields are not checked, so that a template that was stored
    beyond a limit can still be renamed, or be corrected field by field.
    """
    for name, value in fields.items():
        try:
            json_body.check({name: value})
        except json_body.Malformed as exc:
            raise errors.Refused(
                Code.REQUEST_INVALID,
                f"The template's {name} cannot be stored. {exc}",
            ) from None
    if 'name' in fields:
        check_name('The name', fields['name'])
    for alias in fields.get('aliases', ()):
        check_name('The alias', alias)
    check_steps(fields.get('steps', ()))
    if len(json.dumps(fields.get('extra'))) > rules.MAX_BYTES:
        raise errors.Refused(
            Code.TEMPLATE_TOO_LARGE,
            f'extra is at most {rules.MAX_BYTES >> 10} KiB of JSON.',
        )


def check_operations(patch: Sequence[dict[str, Any]]) -> None:
    """Check a patch's depth before it is applied, as that recurses."""
    for operation in patch:
        depth = operation['path'].count('/')
        depth += json_values.depth(operation.get('value'))
        if operation['op'] != 'remove' and depth > json_body.MAX_DEPTH:
            raise errors.Refused(
                Code.REQUEST_INVALID,
                f"The patch would nest the template's lists and objects more "
                f'than {json_body.MAX_DEPTH} deep.',
            )
