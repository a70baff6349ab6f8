# shellcheck shell=bash
# Sourced by the tools that take --release and --python.

release='' python_version=''

# Takes an option of the environment from the start of the arguments.
take_environment_option() {
    if [ -z "${2-}" ]; then
        echo "$1 needs a value." >&2
        exit 2
    fi
    case $1 in
    --release) release=$2 ;;
    --python) python_version=$2 ;;
    esac
}

# Sets $environment, its $constraints, and the $environment_options that choose
# it again.
# shellcheck disable=SC2034
choose_environment() {
    local known
    known=$(sed -nE "s/^    '([0-9.]+)': \{.*/\1/p" outfitter/releases.py)
    environment=.venv constraints=constraints.txt environment_options=()
    if [ -n "$release" ] && ! grep -qxF -- "$release" <<<"$known"; then
        echo "Unknown release: $release. Choose from: ${known//$'\n'/, }." >&2
        exit 2
    fi
    if [ -n "$release" ] && [ "$release" != "${known##*$'\n'}" ]; then
        environment+=-$release constraints=constraints-$release.txt
        environment_options+=(--release "$release")
    fi
    if [ -n "$python_version" ]; then
        if ! [[ $python_version =~ ^3\.[0-9]+$ ]]; then
            echo "--python takes a version such as 3.12, not $python_version." >&2
            exit 2
        fi
        environment+=-py$python_version
        environment_options+=(--python "$python_version")
    fi
}
