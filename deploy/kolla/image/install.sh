#!/bin/bash
# Prepares a Kolla base image, in which Outfitter has been installed. Nothing
# here takes effect until a service's configuration asks for it.
#
# Usage: install.sh ironic|neutron|nova
set -euo pipefail

add_start_hook() {
    install -m 644 "$(dirname "$0")/extend_start.sh" \
        /usr/local/bin/outfitter_extend_start
    # It goes first, because Kolla's script exits after a bootstrap.
    sed -i '1a . /usr/local/bin/outfitter_extend_start' \
        /usr/local/bin/kolla_extend_start
}

case $1 in
ironic)
    add_start_hook
    script=/var/lib/kolla/venv/bin/ironic-api-wsgi
    if [[ -f $script && ! -f $script.upstream ]]; then
        cp $script $script.upstream
    fi
    ;;
neutron)
    # The volume that the agent shares with the proxy takes this owner.
    install -d -o neutron -g neutron /var/lib/neutron/kolla
    ;;
nova)
    add_start_hook
    ;;
esac
