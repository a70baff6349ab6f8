"""Reading the options that hold JSON or YAML, within the API's limits."""

from collections.abc import Iterable
import datetime
import json
import os
import sys
from typing import Any

from osc_lib import exceptions

from osc_plugin.v1 import yaml_steps
from outfitter import json_body
from outfitter import terminal
from outfitter import yaml_files


def read_steps(argument: str) -> str:
    """Return ``--steps`` as JSON. It is JSON, a file's name, or ``-``."""
    try:
        steps = _load_steps(argument)
        # The check of depth comes first, since the encoder recurses.
        json_body.check(steps)
        return json.dumps(steps, default=_encode_date, allow_nan=False)
    except OSError as exc:
        raise _refusal(f'--steps: {argument}: {exc.strerror}.') from exc
    except (yaml_files.BadFile, TypeError, ValueError) as exc:
        raise _refusal(f'--steps: {exc}') from exc


def check_extra(arguments: Iterable[str]) -> None:
    """Check each ``--extra key=value``, whose value is JSON or else text."""
    for argument in arguments:
        key, _, value = argument.partition('=')
        try:
            json_body.check(argument)
            _parse(value)
        except json.JSONDecodeError:
            continue
        except json_body.Malformed as exc:
            raise _refusal(f'--extra {key[:40]}: {exc}') from exc


def _load_steps(argument: str) -> Any:
    if os.path.isfile(argument):
        with open(argument, 'rb') as file:
            return yaml_steps.load(file)
    if argument != '-':
        try:
            return _parse(argument)
        except json.JSONDecodeError as exc:
            raise ValueError(f'this is not a file, or JSON: {exc}.') from exc
    # As in the upstream command, only a file can be YAML.
    data = sys.stdin.buffer.read(yaml_files.MAX_BYTES + 1)
    if len(data) > yaml_files.MAX_BYTES:
        raise ValueError(f'it is over {yaml_files.MAX_BYTES >> 20} MiB.')
    try:
        return _parse(data)
    except (UnicodeDecodeError, json.JSONDecodeError) as exc:
        raise ValueError(f'standard input is not JSON: {exc}.') from exc


def _parse(text: str | bytes) -> Any:
    try:
        value = json.loads(text, parse_int=_parse_int)
    except RecursionError:
        raise json_body.Malformed(
            f'Lists and objects are nested more than {json_body.MAX_DEPTH} '
            f'deep.'
        ) from None
    json_body.check(value)
    return value


def _parse_int(digits: str) -> int:
    # A sign and one digit over the limit are enough for the check to refuse.
    return int(digits[: json_body.MAX_DIGITS + 2])


def _encode_date(value: object) -> str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    raise TypeError(f"JSON has no type for YAML's {type(value).__name__}.")


def _refusal(message: str) -> exceptions.CommandError:
    return exceptions.CommandError(terminal.printable(message))
