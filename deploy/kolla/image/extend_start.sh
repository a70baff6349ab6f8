#!/bin/bash
# Kolla's start script sources this after it has copied a container's files,
# and then runs $CMD. It does what Kolla-Ansible has no setting for, if the
# service's file has the section [outfitter_kolla]. It changes none of those
# files, or Kolla-Ansible would restart the container at each run.

outfitter_is_on() {
    grep -qsx '\[outfitter_kolla\]' "/etc/$1/$1.conf"
}

outfitter_prepare() {
    local project=$1
    outfitter_is_on "$project" || return 0

    if [[ -v KOLLA_BOOTSTRAP || -v KOLLA_UPGRADE ]]; then
        # Kolla's script makes the service's own tables, and exits.
        # shellcheck disable=SC2064
        trap "[[ \$? != 0 ]] || outfitter-$project-dbsync upgrade" EXIT
    elif [[ $CMD == nova-compute || $CMD == nova-scheduler ]]; then
        CMD=outfitter-$CMD
    elif [[ $CMD == 'uwsgi /etc/ironic/ironic-api-uwsgi.ini' ]]; then
        # Before 2026.1, Ironic does not load the API's plugin itself.
        sed 's/\bironic\.wsgi:/ironic_plugin.wsgi:/' "${CMD#* }" \
            >/etc/ironic/outfitter-uwsgi.ini
        CMD='uwsgi /etc/ironic/outfitter-uwsgi.ini'
    fi
}

# Under Apache, Ironic's API is this script.
outfitter_choose_wsgi_script() {
    local script=/var/lib/kolla/venv/bin/ironic-api-wsgi
    [[ $CMD == *-DFOREGROUND && -f $script.upstream ]] || return 0

    if outfitter_is_on ironic; then
        echo 'from ironic_plugin.wsgi import application' >$script
    else
        cp $script.upstream $script
    fi
}

outfitter_prepare ironic
outfitter_prepare nova
outfitter_choose_wsgi_script
