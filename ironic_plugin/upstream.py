"""Everything private to Ironic that the plugins rely on."""

from outfitter import upstream

_V1 = 'ironic.api.controllers.v1'
_STEPS = 'ironic.conductor.steps'
_DEPLOYMENTS = 'ironic.conductor.deployments'
_DATABASE = {
    'ironic.db.sqlalchemy.api:_session_for_read': '',
    'ironic.db.sqlalchemy.api:_session_for_write': '',
}

API = upstream.Contract(
    'ironic',
    39,
    {
        **_DATABASE,
        f'{_V1}:Controller._subcontroller_map': None,
        f'{_V1}.deploy_template:DeployTemplatesController._route': None,
        f'{_V1}.deploy_template:TEMPLATE_SCHEMA': None,
        f'{_V1}.node:NodesController.states': None,
        f'{_V1}.node:NodeStatesController._do_provision_action': (
            'self rpc_node target configdrive clean_steps deploy_steps '
            'rescue_password disable_ramdisk service_steps'
        ),
        f'{_V1}.node:_check_deploy_steps': 'deploy_steps',
        f'{_V1}.utils:check_policy': 'policy_name',
        'ironic.api.method:expose': 'status_code',
        'ironic.conductor.rpcapi:ConductorAPI._prepare_call': (
            'self topic version'
        ),
    },
)

CONDUCTOR = upstream.Contract(
    'ironic',
    39,
    {
        **_DATABASE,
        f'{_DEPLOYMENTS}:start_deploy': (
            'task manager configdrive event deploy_steps'
        ),
        f'{_DEPLOYMENTS}:validate_deploy_steps': 'task',
        f'{_STEPS}:DEPLOYING_INTERFACE_PRIORITY': None,
        f'{_STEPS}:set_node_deployment_steps': (
            'task reset_current skip_missing'
        ),
        f'{_STEPS}:validate_user_deploy_steps_and_templates': (
            'task deploy_steps skip_missing'
        ),
        'ironic.conductor.utils:deploying_error_handler': (
            'task logmsg errmsg traceback clean_up'
        ),
        'ironic.drivers.modules.pxe:PXEAnacondaDeploy.reboot_to_instance': (
            'self task'
        ),
        'ironic.conductor.utils:wipe_deploy_internal_info': 'task',
        'ironic.drivers.modules.autodetect:AutodetectDeploy'
        '._create_switchable_interface': 'self task',
    },
)
