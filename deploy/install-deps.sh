#!/bin/sh
# Installs the Debian or Ubuntu packages that optfleet needs and this host lacks.
#
#   deploy/install-deps.sh [--llvm MAJOR | --no-llvm] [--test] [--lint]
#
# Without --llvm it takes the newest of LLVM 22 to 19 that apt offers. It adds no package source.
set -eu

llvm=""
test=false
lint=false
while [ $# -gt 0 ]; do
    case $1 in
    --llvm) llvm=${2:?--llvm needs a major version} && shift ;;
    --no-llvm) llvm=none ;;
    --test) test=true ;;
    --lint) lint=true ;;
    *) sed -n '2,6s/^# \{0,1\}//p' "$0" >&2 && exit 2 ;;
    esac
    shift
done

if ! command -v apt-get >/dev/null; then
    echo "install-deps.sh: no apt here; docs/install.md lists what to install by hand" >&2
    exit 0
fi

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "install-deps.sh: this needs root, and there is no sudo: $*" >&2
        exit 1
    fi
}

updated=false
update_once() {
    $updated || as_root apt-get -qq update
    updated=true
}

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

is_offered() {
    apt-cache policy "$1" 2>/dev/null | grep -q ' [0-9][^ ]* [0-9][0-9]*$'
}

choose_llvm() {
    for check in is_installed is_offered; do
        for major in 22 21 20 19; do
            if $check "llvm-$major-dev"; then
                llvm=$major
                return
            fi
        done
        update_once
    done
    echo "install-deps.sh: apt offers no LLVM from 19 to 22; build with LLVM=PREFIX instead" >&2
    exit 1
}

wanted="g++ make pkg-config libczmq-dev libmsgpack-dev libsqlite3-dev libsodium-dev libcjson-dev
        uthash-dev libxxhash-dev libevent-dev liblmdb-dev"
wanted="$wanted libarchive-dev zlib1g-dev"
# Any of libcurl's flavours will do, and they exclude each other.
is_installed libcurl4-gnutls-dev || wanted="$wanted libcurl4-openssl-dev"
command -v cmake >/dev/null || wanted="$wanted cmake"
command -v ninja >/dev/null || wanted="$wanted ninja-build"
[ -n "$llvm" ] || choose_llvm
if [ "$llvm" != none ]; then
    wanted="$wanted llvm-$llvm-dev clang-$llvm lld-$llvm libjemalloc-dev zlib1g-dev libzstd-dev"
fi
if $test; then
    wanted="$wanted csmith libcsmith-dev git qemu-user wabt"
    [ "$llvm" = none ] || wanted="$wanted libclang-rt-$llvm-dev"
    python3 -c 'import ensurepip, os, sysconfig as s
assert os.path.exists(s.get_path("include") + "/Python.h")' 2>/dev/null ||
        wanted="$wanted python3-dev python3-venv"
fi
if $lint; then
    wanted="$wanted clang-format-22 clang-tidy-22 shellcheck ccache"
fi

missing=""
for package in $wanted; do
    is_installed "$package" || missing="$missing $package"
done
if [ -n "$missing" ]; then
    echo "Installing:$missing" >&2
    update_once
    # shellcheck disable=SC2086 # one word for each package
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
        -o DPkg::Lock::Timeout=300 $missing >/dev/null
fi
