- job:
    name: outfitter-tempest
    parent: devstack-tempest
    description: Nova's features and distributed metadata, with ML2/OVS.
    override-checkout: stable/2026.2
    timeout: 7200
    vars:
      tox_envlist: all
      tempest_test_regex: (^tempest_plugin\.|test_device_tagging|compute.*flavors|test_server_basic_ops)
      devstack_plugins:
        outfitter: "https://{{ zuul.project.canonical_name }}"
      devstack_localrc:
        Q_AGENT: openvswitch
        Q_ML2_PLUGIN_MECHANISM_DRIVERS: openvswitch
        Q_ML2_TENANT_NETWORK_TYPE: vxlan
      devstack_services:
        ovn-controller: false
        ovn-northd: false
        ovs-vswitchd: false
        ovsdb-server: false
        q-ovn-agent: false
        q-ovn-metadata-agent: false
        q-agt: true
        q-dhcp: true
        q-l3: true
        # So that no other service can answer a guest.
        q-meta: false

- job:
    name: outfitter-tempest-ironic
    parent: ironic-tempest-functional-python3
    description: The API of deploy templates, by our tests and by Ironic's.
    override-checkout: stable/2026.2
    vars:
      tempest_test_regex: (^tempest_plugin\.|api.*test_deploy_templates)
      # Plugins are enabled in the order of their names, so Ironic's is first.
      devstack_plugins:
        outfitter: "https://{{ zuul.project.canonical_name }}"

- job:
    name: outfitter-tox-mypy
    parent: openstack-tox
    description: The source's types.
    vars:
      tox_envlist: mypy

- project:
    check:
      jobs: &jobs
        - openstack-tox-docs
        - openstack-tox-functional
        - openstack-tox-pep8
        - openstack-tox-py311
        - outfitter-tempest
        - outfitter-tempest-ironic
        - outfitter-tox-mypy
    gate:
      jobs: *jobs
