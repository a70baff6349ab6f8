#!/bin/bash
# Kolla's start script sources this after it has copied a container's files,
# and then runs $CMD. It does what Kolla-Ansible has no setting for, as the
# section [outfitter_kolla] of the service's file asks. It changes none of the
# copied files, or Kolla-Ansible would restart the container at each run.

# outfitter_wants PROJECT OPTION
outfitter_wants() {
    local file=/etc/$1/$1.conf
    [[ -r $file ]] &&
        [[ $(sed -n "/^\[outfitter_kolla\]/,/^\[/ s/^$2 = //p" "$file") == true ]]
}

# Kolla's script makes the service's own tables, and exits.
outfitter_add_tables_at_exit() {
    if [[ -v KOLLA_BOOTSTRAP || -v KOLLA_UPGRADE ]] && outfitter_wants "$1" dbsync; then
        # shellcheck disable=SC2064
        trap "[[ \$? != 0 ]] || outfitter-$1-dbsync upgrade" EXIT
    fi
}

outfitter_choose_nova_command() {
    if [[ $CMD == nova-compute || $CMD == nova-scheduler ]] &&
        outfitter_wants nova command; then
        CMD=outfitter-$CMD
    fi
}

# outfitter_choose_nova_application SECTION NAME
# Nova loads this file, whatever [wsgi] api_paste_config says.
outfitter_choose_nova_application() {
    local file=/etc/nova/api-paste.ini line="use = egg:outfitter#$2"
    if grep -qsx "$line" $file; then
        sed -i "/^$line$/d" $file
    fi
    if outfitter_wants nova "$2_application"; then
        sed -i "/^\[app:$1\]/a $line" $file
    fi
}

# Before 2026.1, Ironic does not load the API's plugin itself.
outfitter_choose_ironic_application() {
    local script=/var/lib/kolla/venv/bin/ironic-api-wsgi
    if [[ $CMD == *-DFOREGROUND && -f $script.upstream ]]; then
        cp $script.upstream $script
        if outfitter_wants ironic wsgi_module; then
            echo 'from ironic_plugin.wsgi import application' >$script
        fi
    elif [[ $CMD == 'uwsgi /etc/ironic/ironic-api-uwsgi.ini' ]] &&
        outfitter_wants ironic wsgi_module; then
        sed 's/\bironic\.wsgi:/ironic_plugin.wsgi:/' "${CMD#* }" \
            >/etc/ironic/outfitter-uwsgi.ini
        CMD='uwsgi /etc/ironic/outfitter-uwsgi.ini'
    fi
}

outfitter_add_tables_at_exit ironic
outfitter_add_tables_at_exit nova
outfitter_choose_ironic_application
outfitter_choose_nova_application osapi_compute_app_v21 compute
outfitter_choose_nova_application metaapp metadata
outfitter_choose_nova_command
