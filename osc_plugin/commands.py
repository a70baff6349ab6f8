"""The commands' entry points.

Every ``openstack`` run loads all of these. So each imports its command's
module only when that command is wanted.
"""

from collections.abc import Callable
import pkgutil
from typing import Any

from cliff import command
from osc_lib import exceptions


class _Unavailable(command.Command):
    """Needs a later python-openstackclient"""

    auth_required = False

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        # No argument starts with this, so each is accepted as a plain word.
        parser.prefix_chars = '\0'
        parser.add_argument('arguments', nargs='*')
        return parser

    def take_action(self, parsed_args: Any) -> None:
        from osc_plugin import compat

        raise exceptions.CommandError(
            f'This command needs {compat.outdated_library()}. Install '
            f"Outfitter's client in an environment of its own."
        )


def _deferred(name: str) -> Callable[..., Any]:
    def make(*args: Any, **kwargs: Any) -> Any:
        from osc_plugin import compat

        # "openstack help" and "complete" make every command, so this cannot
        # raise.
        if compat.outdated_library():
            return _Unavailable(*args, **kwargs)
        return pkgutil.resolve_name(f'osc_plugin.v1.{name}')(*args, **kwargs)

    return make


baremetal_deploy_drift_list = _deferred('deploy_drift:ListDeployDrift')
baremetal_deploy_plan_show = _deferred('deploy_plan:ShowDeployPlan')
baremetal_deploy_template_disable = _deferred(
    'deploy_template:DisableDeployTemplate'
)
baremetal_deploy_template_enable = _deferred(
    'deploy_template:EnableDeployTemplate'
)
extra_spec_list = _deferred('extra_spec:ListExtraSpec')
extra_spec_show = _deferred('extra_spec:ShowExtraSpec')
flavor_capacity = _deferred('flavor_scheduling:ListFlavorCapacity')
flavor_explain = _deferred('flavor_scheduling:ExplainFlavor')
flavor_validate = _deferred('flavor:ValidateFlavor')
otu_device_clean = _deferred('otu_device:CleanOtuDevice')
otu_device_history = _deferred('otu_history:ListOtuDeviceHistory')
otu_device_list = _deferred('otu_device:ListOtuDevice')
otu_device_release = _deferred('otu_device:ReleaseOtuDevice')
otu_device_retire = _deferred('otu_device:RetireOtuDevice')
otu_device_show = _deferred('otu_device:ShowOtuDevice')
outfitter_service_list = _deferred('service:ListService')
server_device_cloud_config = _deferred('cloud_config:ShowDeviceCloudConfig')
server_device_list = _deferred('server_device:ListServerDevice')
server_device_set = _deferred('server_device:SetServerDevice')
server_device_unset = _deferred('server_device:UnsetServerDevice')
