#!/bin/bash
# Devstack sources this file in each of its phases.

# shellcheck source=devstack/lib/outfitter
source "$OUTFITTER_DIR/devstack/lib/outfitter"

case "$1 ${2:-}" in
'stack pre-install')
    check_outfitter
    ;;
'stack install')
    echo_summary 'Installing Outfitter'
    install_outfitter
    ;;
'stack post-config')
    echo_summary 'Configuring Outfitter'
    configure_outfitter
    ;;
'stack extra')
    start_outfitter
    ;;
'stack test-config')
    configure_outfitter_tempest
    ;;
'unstack '*)
    stop_outfitter
    ;;
esac
