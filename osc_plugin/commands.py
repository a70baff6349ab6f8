"""The commands' entry points.

Every ``openstack`` run loads all of these. So each imports its command's
module only when that command is wanted.
"""

from collections.abc import Callable
import pkgutil
from typing import Any


def _deferred(name: str) -> Callable[..., Any]:
    def make(*args: Any, **kwargs: Any) -> Any:
        return pkgutil.resolve_name(f'osc_plugin.{name}')(*args, **kwargs)

    return make


baremetal_deploy_plan_show = _deferred('plan:ShowDeployPlan')
baremetal_deploy_template_disable = _deferred('enabling:DisableDeployTemplate')
baremetal_deploy_template_enable = _deferred('enabling:EnableDeployTemplate')
extra_spec_list = _deferred('definitions:ListExtraSpec')
extra_spec_show = _deferred('definitions:ShowExtraSpec')
flavor_validate = _deferred('audit:ValidateFlavor')
otu_device_clean = _deferred('otu:CleanOtuDevice')
otu_device_list = _deferred('otu:ListOtuDevice')
otu_device_release = _deferred('otu:ReleaseOtuDevice')
otu_device_show = _deferred('otu:ShowOtuDevice')
server_device_cloud_config = _deferred('device:ShowDeviceCloudConfig')
server_device_list = _deferred('device:ListServerDevice')
server_device_set = _deferred('device:SetServerDevice')
server_device_unset = _deferred('device:UnsetServerDevice')
