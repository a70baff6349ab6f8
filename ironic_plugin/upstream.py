"""Everything private to Ironic that the plugins rely on."""

from outfitter import upstream

_STEPS = 'ironic.conductor.steps'

API = upstream.Contract(
    'ironic',
    39,
    {
        'ironic.api.controllers.v1:Controller': None,
        'ironic.api.controllers.v1.utils:check_policy': 'policy_name',
        'ironic.api.method:expose': 'status_code',
    },
)

CONDUCTOR = upstream.Contract(
    'ironic',
    39,
    {
        f'{_STEPS}:DEPLOYING_INTERFACE_PRIORITY': None,
        f'{_STEPS}:_get_all_deployment_steps': 'task skip_missing',
        f'{_STEPS}:_get_deployment_steps': 'task enabled sort',
        f'{_STEPS}:_get_deployment_templates': 'task',
        f'{_STEPS}:_get_steps_from_deployment_templates': 'task templates',
        f'{_STEPS}:_get_validated_user_deploy_steps': (
            'task deploy_steps skip_missing'
        ),
        f'{_STEPS}:_validate_user_steps': (
            'task user_steps driver_steps step_type error_prefix '
            'skip_missing disable_ramdisk'
        ),
        f'{_STEPS}:validate_user_deploy_steps_and_templates': (
            'task deploy_steps skip_missing'
        ),
    },
)
