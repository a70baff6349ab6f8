# Ironic keeps these for system-scoped tokens, which Nova refuses. So that one
# "admin" cloud serves for both, the admin project is added to the defaults.
"sandbox_admin": "role:admin and project_name:admin"
{% for rule in ['conductor:get', 'deploy_template:get', 'driver:get'] %}
"baremetal:{{ rule }}": "(role:reader and system_scope:all) or (role:service and system_scope:all) or rule:service_role or rule:sandbox_admin"
{% endfor %}
{% for verb in ['create', 'delete', 'update'] %}
"baremetal:deploy_template:{{ verb }}": "(role:admin and system_scope:all) or rule:sandbox_admin"
{% endfor %}
