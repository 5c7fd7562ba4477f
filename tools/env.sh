# Sourced by the other scripts. Creates the pinned conda environment on first use, in a cache
# folder keyed by environment.yml, and puts it on the PATH.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${RAP_BUILD:-$root/build}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/rap

key_of() {
    cat "$@" | sha256sum | cut -c1-12
}

# once FOLDER COMMAND...: fills FOLDER unless that has been done. An interrupted try starts afresh.
once() {
    local folder=$1
    shift
    mkdir -p "$cache"
    (
        flock 9 || true
        if [ ! -e "$folder/.complete" ]; then
            echo "Setting up $folder" >&2
            rm -rf "$folder"
            "$@" >&2
            touch "$folder/.complete"
        fi
    ) 9>"$folder.lock"
}

create_environment() {
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$prefix" --file "$root/environment.yml"
    elif command -v mamba >/dev/null; then
        mamba env create --yes --quiet --prefix "$prefix" --file "$root/environment.yml"
    elif command -v conda >/dev/null; then
        conda env create --quiet --prefix "$prefix" --file "$root/environment.yml"
    else
        echo "This needs micromamba, mamba or conda on the PATH." >&2
        return 1
    fi
}

prefix=$cache/env-$(key_of "$root/environment.yml")
once "$prefix" create_environment
export PATH=$prefix/bin:$PATH

# The Python packages of the tests, linters and comparisons with PyTorch.
use_test_packages() {
    local venv
    venv=$cache/venv-$(key_of "$root/environment.yml" "$root/tests/requirements.txt")
    install_test_packages() {
        "$prefix/bin/python" -m venv "$venv"
        "$venv/bin/pip" install --quiet --no-compile --requirement "$root/tests/requirements.txt"
    }
    once "$venv" install_test_packages
    export PATH=$venv/bin:$PATH PYTHONPATH=$root/tools/python
}
