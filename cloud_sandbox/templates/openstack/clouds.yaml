clouds:
{% for name in ['admin', 'demo'] %}
  {{ name }}:
    region_name: {{ catalog.REGION }}
    auth:
      auth_url: {{ catalog.KEYSTONE }}
      username: {{ name }}
      password: {{ catalog.PASSWORD }}
      user_domain_id: default
      project_name: {{ name }}
      project_domain_id: default
{% endfor %}
