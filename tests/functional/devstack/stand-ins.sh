#!/bin/bash
# All that the plugin takes from devstack and from Ironic's plugin, in a folder
# $ROOT. tools/check-devstack looks for each of these names in their source.
# shellcheck disable=SC2034

declare -A GITDIR=([outfitter]=$CHECKOUT)
DEVSTACK_PLUGINS=${DEVSTACK_PLUGINS-,neutron,ironic,outfitter}
IRONIC_BIN_DIR=$ROOT/bin
IRONIC_CONF_FILE=$ROOT/ironic/ironic.conf
IRONIC_DEPLOY_DRIVER=redfish
IRONIC_OS_CLOUD=devstack-admin
L2_AGENT_EXTENSIONS=qos
METADATA_SERVICE_PORT=8775
NEUTRON_BIN_DIR=$ROOT/bin
NEUTRON_CONF=$ROOT/neutron/neutron.conf
NEUTRON_CONF_DIR=$ROOT/neutron
NOVA_API_PASTE_INI=$ROOT/nova/api-paste.ini
NOVA_BIN_DIR=$ROOT/bin
NOVA_CONF=$ROOT/nova/nova.conf
NOVA_CONF_DIR=$ROOT/nova
NOVA_CPU_CONF=$ROOT/nova/nova-cpu.conf
Q_AGENT=${Q_AGENT-openvswitch}
Q_META_CONF_FILE=$ROOT/neutron/metadata_agent.ini
Q_META_DATA_IP=192.0.2.1
Q_PLUGIN_CONF_FILE=${ROOT#/}/neutron/plugins/ml2/ml2_conf.ini
SERVICE_PASSWORD='a secret'
SERVICE_TIMEOUT=60
SYSTEMD_DIR=$ROOT/systemd
TEMPEST_CONFIG=$ROOT/tempest/tempest.conf
TEMPEST_PLUGINS=${TEMPEST_PLUGINS-0}
VIRT_DRIVER=${VIRT_DRIVER-libvirt}

_record() { echo "${FUNCNAME[1]} $*" >>"$ROOT/calls"; }

_ini() {
    python -S - "${FUNCNAME[1]}" "$@" <<'END'
import configparser, sys

verb, path, section, option, *value = sys.argv[1:]
ini = configparser.RawConfigParser(delimiters='=', default_section='none')
ini.read(path)
if verb == 'iniget':
    print(ini.get(section, option, fallback=''))
    sys.exit()
if verb == 'iniset':
    ini.read_dict({section: {option: value[0]}})
else:
    ini.remove_option(section, option)
with open(path, 'w') as file:
    ini.write(file)
END
}

function async_wait { _record "$@"; }
function define_plugin { :; }
function die { echo "$2" >&2 && exit 1; }
function echo_summary { :; }
function enable_service { ENABLED_SERVICES+=,$1; }
function inidelete { _ini "$@"; }
function iniget { _ini "$@"; }
function iniset { _ini "$@"; }
function install_package { _record "$@"; }
function plugin_agent_add_l2_agent_extension { L2_AGENT_EXTENSIONS+=,$1; }
function restart_service { _record "$@"; }
function run_process { _record "$@"; }
function setup_develop { _record "$@"; }
function stop_process { _record "$@"; }

function is_service_enabled {
    local name
    for name; do
        case $name in
        nova) [[ ,$ENABLED_SERVICES == *,n-* ]] ;;
        neutron) [[ ,$ENABLED_SERVICES == *,q-* ]] ;;
        *) [[ ,$ENABLED_SERVICES, == *,$name,* ]] ;;
        esac && return
    done
    return 1
}

sudo() {
    case $1 in
    iptables | ip6tables) echo "$*" >>"$ROOT/firewall" ;;
    *) "$@" ;;
    esac
}
