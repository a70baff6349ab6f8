#!/bin/bash
# Kolla's start script sources this after it has copied a container's files,
# and then runs $CMD. It does what Kolla-Ansible has no setting for, if the
# service's file has the section [outfitter_kolla].

outfitter_prepare() {
    local project=$1
    grep -qsx '\[outfitter_kolla\]' "/etc/$project/$project.conf" || return 0

    if [[ -v KOLLA_BOOTSTRAP || -v KOLLA_UPGRADE ]]; then
        # Kolla's script makes the service's own tables, and exits.
        # shellcheck disable=SC2064
        trap "[[ \$? != 0 ]] || outfitter-$project-dbsync upgrade" EXIT
    elif [[ $CMD == nova-compute || $CMD == nova-scheduler ]]; then
        CMD=outfitter-$CMD
    elif [[ $project == ironic ]]; then
        outfitter_use_wsgi_module
    fi
}

# Before 2026.1, Ironic does not load the API's plugin itself.
outfitter_use_wsgi_module() {
    local file
    for file in /etc/ironic/ironic-api-uwsgi.ini \
        /etc/{apache2/conf-enabled,httpd/conf.d}/ironic-api-wsgi.conf; do
        if [[ -f $file ]]; then
            sed -i -E -e 's/\bironic\.wsgi:/ironic_plugin.wsgi:/' \
                -e 's,([/^])(ironic-api-wsgi),\1outfitter-\2,' "$file"
        fi
    done
}

outfitter_prepare ironic
outfitter_prepare nova
