#!/bin/sh
# Installs CompilerGym 0.2.5, with Python 3.10 and clang 10, in an environment of its own.
#
#   deploy/install-peer.sh PREFIX
#
# A prefix that already has it is left alone. It needs micromamba, and the package libtinfo5.
set -eu

if [ $# -ne 1 ] || [ "${1#-}" != "$1" ]; then
    sed -n '2,6s/^# \{0,1\}//p' "$0" >&2
    exit 2
fi
prefix=$(realpath -m "$1")
tools=$prefix/site/llvm-v0

fail() {
    echo "install-peer.sh: $1" >&2
    exit 1
}

PATH=$PATH:/sbin ldconfig -p | grep -q 'libtinfo\.so\.5' ||
    fail "CompilerGym's service needs libtinfo.so.5; run 'apt-get install libtinfo5'"
[ ! -e "$tools/.unpacked" ] || exit 0
command -v micromamba >/dev/null || fail "no micromamba on the PATH; install it first"

if [ ! -x "$prefix/bin/llvm-link" ]; then
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        python=3.10 pip clang=10.0 llvm-tools=10.0
fi

install() {
    "$prefix/bin/python" -I -m pip install --quiet --disable-pip-version-check "$@"
}
# Gym 0.21's metadata is refused by later tools.
install 'pip<24.1' setuptools==65.5.0 wheel==0.38.4
install --no-build-isolation gym==0.21.0
install compiler_gym==0.2.5 'numpy<1.24' 'protobuf<3.21' 'pydantic<2'

# In place of the LLVM 10 tools that it would download at first use.
mkdir -p "$tools"
ln -sfn "$prefix/bin" "$tools/bin"
ln -sfn "$prefix/lib" "$tools/lib"
touch "$tools/.unpacked"
