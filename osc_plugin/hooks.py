"""The entry points of the additions to upstream's commands.

With a client that is too old for them, each command is left as it is.
"""

import argparse
from collections.abc import Callable
import pkgutil
from typing import Any

from cliff import hooks

from osc_plugin import compat


class Hook(hooks.CommandHook):
    """An addition to an upstream command, which by default adds nothing."""

    def get_parser(
        self, parser: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        return parser

    def get_epilog(self) -> None:
        return None

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: Any) -> Any:
        return return_code


def _if_supported(name: str) -> Callable[[Any], Any]:
    def make(command: Any) -> Any:
        if compat.outdated_library():
            return Hook(command)
        return pkgutil.resolve_name(f'osc_plugin.v1.{name}')(command)

    return make


baremetal_deploy_template_create = _if_supported(
    'deploy_template_hooks:CreateTemplate'
)
baremetal_deploy_template_list = _if_supported(
    'deploy_template_hooks:ListTemplates'
)
baremetal_deploy_template_set = _if_supported(
    'deploy_template_hooks:SetTemplate'
)
baremetal_deploy_template_show = _if_supported(
    'deploy_template_hooks:ShowTemplate'
)
flavor_create = _if_supported('flavor_hooks:CreateFlavorValidation')
flavor_set = _if_supported('flavor_hooks:SetFlavorValidation')
