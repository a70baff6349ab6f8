CREATE USER openstack@'127.0.0.1' IDENTIFIED BY '{{ catalog.PASSWORD }}';
{% for name in ['cinder', 'glance', 'ironic', 'keystone', 'neutron', 'nova',
                'nova_api', 'nova_cell0', 'placement'] %}
CREATE DATABASE {{ name }};
GRANT ALL ON {{ name }}.* TO openstack@'127.0.0.1';
{% endfor %}
