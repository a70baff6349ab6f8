"""The commands' entry points.

Every ``openstack`` run loads all of these. So each imports its command's
module only when that command is wanted.
"""

from collections.abc import Callable
import pkgutil
from typing import Any


def _deferred(name: str) -> Callable[..., Any]:
    def make(*args: Any, **kwargs: Any) -> Any:
        return pkgutil.resolve_name(f'osc_plugin.v1.{name}')(*args, **kwargs)

    return make


baremetal_deploy_plan_show = _deferred('deploy_plan:ShowDeployPlan')
baremetal_deploy_template_disable = _deferred(
    'deploy_template:DisableDeployTemplate'
)
baremetal_deploy_template_enable = _deferred(
    'deploy_template:EnableDeployTemplate'
)
extra_spec_list = _deferred('extra_spec:ListExtraSpec')
extra_spec_show = _deferred('extra_spec:ShowExtraSpec')
flavor_validate = _deferred('flavor:ValidateFlavor')
otu_device_clean = _deferred('otu_device:CleanOtuDevice')
otu_device_history = _deferred('otu_history:ListOtuDeviceHistory')
otu_device_list = _deferred('otu_device:ListOtuDevice')
otu_device_release = _deferred('otu_device:ReleaseOtuDevice')
otu_device_retire = _deferred('otu_device:RetireOtuDevice')
otu_device_show = _deferred('otu_device:ShowOtuDevice')
server_device_cloud_config = _deferred('cloud_config:ShowDeviceCloudConfig')
server_device_list = _deferred('server_device:ListServerDevice')
server_device_set = _deferred('server_device:SetServerDevice')
server_device_unset = _deferred('server_device:UnsetServerDevice')
