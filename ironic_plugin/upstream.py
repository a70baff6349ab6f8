"""Everything in Ironic that the plugins rely on, beyond what they import."""

from ironic_plugin import compat
from outfitter import upstream

_V1 = 'ironic.api.controllers.v1'
_STEPS = 'ironic.conductor.steps'
_DEPLOYMENTS = 'ironic.conductor.deployments'
_UTILS = 'ironic.conductor.utils'
_PREPARE = [
    'ironic.objects:register_all',
    'ironic_plugin.compat:database_api',
    'ironic_plugin.compat:register_later_options',
]
_COMMON = {
    'ironic.db.sqlalchemy.api:_session_for_read': '',
    'ironic.db.sqlalchemy.api:_session_for_write': '',
    'ironic.db.sqlalchemy.api:wrap_sqlite_retry': 'f',
    'ironic.objects.notification:NotificationBase.emit': 'self context',
    'oslo_versionedobjects.base:VersionedObject()._context': None,
}
_NOTIFYING = {
    f'{_V1}.notification_utils': 'emit',
    'ironic.conductor.notification_utils': 'emit',
}

API = upstream.Contract(
    'ironic',
    modules=['ironic_plugin.api.middleware'],
    prepare=_PREPARE,
    names={
        **_COMMON,
        f'{_V1}:Controller._subcontroller_map': None,
        f'{_V1}.bios:convert_with_links': 'rpc_bios node_uuid detail fields',
        f'{_V1}.deploy_template:DeployTemplatesController._route': None,
        f'{_V1}.deploy_template:TEMPLATE_SCHEMA': None,
        f'{_V1}.deploy_template:step_sanitize': 'step',
        f'{_V1}.deploy_template:template_sanitize': 'template fields',
        f'{_V1}.node:NodeHistoryController'
        '._history_event_convert_with_links': ('self node_uuid event detail'),
        f'{_V1}.node:NodesController.states': None,
        f'{_V1}.node:NodeStatesController._do_provision_action': (
            'self rpc_node target configdrive clean_steps deploy_steps '
            'rescue_password disable_ramdisk service_steps'
        ),
        f'{_V1}.node:_check_deploy_steps': 'deploy_steps',
        f'{_V1}.node:node_sanitize': (
            'node fields cdict show_driver_secrets show_instance_secrets '
            'evaluate_additional_policies'
        ),
        f'{_V1}.node:node_states_convert': 'rpc_node',
        f'{_V1}.utils:apply_jsonpatch': 'doc patch',
        f'{_V1}.utils:check_policy': 'policy_name',
        'ironic.api.method:expose': 'status_code',
        'ironic.api.method:format_exception': 'excinfo debug',
        'ironic.objects.base:IronicObject.indirection_api': None,
        'pecan.rest:RestController._route': None,
        'ironic.conductor.rpcapi:ConductorAPI._prepare_call': (
            'self topic version'
        ),
        **compat.API_NAMES,
        **upstream.LOG_NAME,
    },
    hooks={
        f'{_V1}.bios': 'convert_with_links',
        f'{_V1}.deploy_template': 'step_sanitize template_sanitize',
        f'{_V1}.node': (
            '_do_provision_action _history_event_convert_with_links '
            'node_sanitize node_states_convert'
        ),
        'ironic.api.app': 'setup_app',
        'ironic.api.method': 'format_exception',
        **_NOTIFYING,
        **compat.API_HOOKS,
    },
    repeats={
        f'{_V1}.deploy_template:DeployTemplatesController.post': (
            'e1fcd93e 37cfba9f'
        ),
        f'{_V1}.deploy_template:DeployTemplatesController.patch': (
            '834ca7d4 cb2b669b'
        ),
        f'{_V1}.deploy_template:DeployTemplatesController.delete': (
            '94251696 b88eedb1'
        ),
    },
)

CONDUCTOR = upstream.Contract(
    'ironic',
    modules=['ironic_plugin.conductor.vendor'],
    prepare=_PREPARE,
    names={
        **_COMMON,
        'ironic.common.exception:IronicException._msg_fmt': None,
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
        'ironic.conductor.task_manager:TaskManager.process_event': (
            'self event callback call_args call_kwargs err_handler '
            'target_state last_error'
        ),
        f'{_UTILS}:deploying_error_handler': (
            'task logmsg errmsg traceback clean_up'
        ),
        f'{_UTILS}:node_cache_bios_settings': 'task',
        f'{_UTILS}:node_history_record': (
            'node conductor event event_type user error [project]'
        ),
        f'{_UTILS}:wipe_deploy_internal_info': 'task',
        'ironic.drivers.base:BIOSInterface.execute_clean_step': (
            'self task step'
        ),
        'ironic.drivers.base:BIOSInterface.execute_service_step': (
            'self task step'
        ),
        'ironic.drivers.modules.agent_base:get_steps': (
            'task step_type interface override_priorities'
        ),
        'ironic.drivers.modules.intel_ipmi.management:IntelIPMIManagement'
        '._validate_input': 'self config sockets',
        'ironic.drivers.modules.deploy_utils:set_failed_state': (
            'task msg collect_logs'
        ),
        **compat.CONDUCTOR_NAMES,
    },
    hooks={
        'ironic.conductor.cleaning': 'execute_clean_step',
        'ironic.conductor.manager': (
            'process_event start_deploy '
            'validate_user_deploy_steps_and_templates'
        ),
        'ironic.conductor.servicing': 'execute_service_step',
        _DEPLOYMENTS: (
            'deploying_error_handler process_event set_node_deployment_steps '
            'validate_deploy_steps validate_user_deploy_steps_and_templates '
            'wipe_deploy_internal_info'
        ),
        _UTILS: 'node_history_record',
        'ironic.drivers.modules.agent_base': 'set_failed_state',
        **_NOTIFYING,
        **compat.CONDUCTOR_HOOKS,
    },
    repeats={
        f'{_STEPS}:set_node_deployment_steps': '29068d05 a4e026c2',
        f'{_STEPS}:validate_user_deploy_steps_and_templates': 'c6c959e4',
        f'{_STEPS}:_get_all_deployment_steps': 'e970dd9a',
        f'{_STEPS}:_get_deployment_templates': '186a582b',
        f'{_STEPS}:_validate_user_steps': '51f801fd',
        f'{_STEPS}:_validate_user_step': '13bc3d3f',
        f'{_DEPLOYMENTS}:validate_deploy_steps': '41f30a74',
    },
)
