#!/bin/sh
# The last stage of an image: installs the packages that build.sh found /opt/optfleet to need.
set -eu
apt-get -qq update
DEBIAN_FRONTEND=noninteractive xargs -a /opt/optfleet/packages \
    apt-get -qq install --no-install-recommends >/dev/null
rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
