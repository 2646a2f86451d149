#!/bin/sh
# The first stage of an image. Run in the source tree, it fills /opt/optfleet with a Python
# environment that has the package and the commands, and with what install.sh needs.
#
#   deploy/container/build.sh LLVM_MAJOR [EXTRAS]
set -eu
llvm=${1:?name a major version of LLVM}
extras=${2:-}
prefix=/opt/optfleet

deploy/install-deps.sh --llvm "$llvm"
DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
    ca-certificates python3-dev python3-venv >/dev/null
python3 -m venv $prefix
OPTFLEET_LLVM=$llvm $prefix/bin/pip install --no-cache-dir ".${extras:+[$extras]}"

# Daemons and probes need not start Python.
commands=$(echo $prefix/lib/python3*/site-packages/optfleet/bin)
ln -sf "$commands/optfleet" $prefix/bin/optfleet

# Library packages are renamed between releases, so ask which ones were linked.
{
    ldd "$commands"/* | awk '$2 == "=>" { sub(".*/", "*/", $3); print $3 }' | sort -u |
        xargs dpkg-query -S | cut -d: -f1
    dpkg-query -S '*/libarchive.so.13' '*/libcurl.so.4' | cut -d: -f1
    printf '%s\n' "clang-$llvm" ca-certificates python3
} | sort -u >$prefix/packages
cp deploy/container/install.sh $prefix
