"""The ``command`` cleaner: the operator's own programs."""

import os
import shlex
from typing import Any

from oslo_config import cfg

from nova_plugin.one_time_use.cleaners import base


class CommandCleaner(base.Cleaner):
    OPTIONS = [
        cfg.MultiStrOpt(
            'command',
            default=[],
            help=(
                'For the command cleaner: the absolute path of a program, and '
                'its arguments. Quotes group words, but there is no shell. '
                'Repeat the option to run several in turn.'
            ),
        )
    ]

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        try:
            self._commands = [shlex.split(line) for line in options.command]
        except ValueError as exc:
            raise ValueError(
                f'the option "command" is incomplete: {exc}'
            ) from exc
        except cfg.NoSuchOptError as exc:
            raise ValueError(
                f'the option "command" has ${exc.opt_name}. Write $$ for $'
            ) from exc
        if not self._commands or not all(self._commands):
            raise ValueError('the option "command" names no program')
        for program, *_ in self._commands:
            if not (
                os.path.isabs(program)
                and os.path.isfile(program)
                and os.access(program, os.X_OK)
            ):
                raise ValueError(
                    f'{program!r} is not the absolute path of a program'
                )

    def clean(self, job: base.Job) -> None:
        device = job.device
        vendor, _, product = device.model.partition(':')
        facts = {
            'HOST': job.host,
            'ADDRESS': device.address,
            'VENDOR_ID': vendor,
            'PRODUCT_ID': product,
            'SERIAL': job.serial or device.serial,
            'RESOURCE_CLASS': device.resource_class,
            'PROVIDER_ID': device.provider,
            'INSTANCE_ID': device.instance_id,
            'PROJECT_ID': device.project_id,
        }
        environment = {
            f'OUTFITTER_{name}': value or '' for name, value in facts.items()
        }
        for argv in self._commands:
            job.run(*argv, environment=environment)
            job.methods.append(f'command {base.name_of(argv)}')
