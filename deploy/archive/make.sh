#!/bin/sh
# Packs a build, with every library that it needs, into an archive that runs from any folder.
# Run by `make archive`, on Debian or Ubuntu. Prints the archive's path.
#
#   deploy/archive/make.sh BUILD OUTPUT_FOLDER [--no-clang]
set -eu
case $#:${3:-} in
2: | 3:--no-clang) ;;
*) sed -n '2,5s/^# \{0,1\}//p' "$0" >&2 && exit 2 ;;
esac
build=$1
output=$2
if ! command -v dpkg-query >/dev/null; then
    echo "make.sh: make the archive on Debian or Ubuntu; it then runs on any Linux" >&2
    exit 1
fi

version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
name=optfleet-$version-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' INT TERM
root=$stage/$name
umask 022

# The packages that own files, which are matched by their last parts because /lib is a link.
owners() {
    sed 's|^/usr||; s|^|*|' | xargs dpkg-query -S 2>/dev/null | grep -v '^diversion' |
        cut -d: -f1 | sort -u
}

# Copies clang, and headers of the C and C++ libraries, which compute nodes often lack.
add_clang() {
    major=$(env -u OPTFLEET_BROKER "$build/bin/optfleet" status --workers 1 --json |
        sed -n 's/.*"llvm_version": *"\([0-9]*\).*/\1/p')
    if ! clang=$(command -v "${OPTFLEET_CLANG:-clang-$major}"); then
        echo "make.sh: no clang-$major; name one in OPTFLEET_CLANG, or pass CLANG=none to make" >&2
        exit 1
    fi
    cp -L "$clang" "$root/libexec/optfleet-clang"
    ldd "$clang" >>"$stage/linked"
    mkdir -p "$root/lib/clang" "$root/sysroot"
    cp -RL "$("$clang" -print-resource-dir)/include" "$root/lib/clang"

    # Clang finds the C++ headers by way of GCC's crtbegin.o.
    realpath "$("$clang" -print-file-name=crtbegin.o)" >"$stage/headers"
    printf '#include <cerrno>\n' | "$clang" -xc++ -M - | tr ' ' '\n' | grep '^/' |
        xargs realpath | grep '^/usr/include/' | owners | tee -a "$stage/packages" |
        xargs dpkg-query -L | grep '^/usr/include/' >>"$stage/headers"
    tar -C / --no-recursion -chf - -T "$stage/headers" 2>/dev/null | tar -C "$root/sysroot" -xf -
    printf '%s\n' '--sysroot=<CFGDIR>/../sysroot' '-resource-dir=<CFGDIR>/../lib/clang' \
        '-idirafter /usr/include' >"$root/bin/clang.cfg"
}

cmake --install "$build" --prefix "$root" --component runtime --strip >/dev/null
mv "$root/bin" "$root/libexec"
mkdir -p "$root/bin" "$root/lib" "$root/share/licenses"
ldd "$root"/libexec/* >"$stage/linked"
if [ $# = 2 ] && [ -e "$root/libexec/optfleet-worker" ]; then
    add_clang
fi
if grep 'not found' "$stage/linked" >&2; then
    echo "make.sh: this host lacks those libraries; run deploy/install-deps.sh" >&2
    exit 1
fi

awk '$2 == "=>" { print $3 }' "$stage/linked" | sort -u >"$stage/libraries"
xargs -a "$stage/libraries" cp -L -f -t "$root/lib"
cp -L "$(awk '$1 ~ /\/ld-/ { print $1; exit }' "$stage/linked")" "$root/lib/ld.so"
xargs -a "$stage/libraries" realpath | owners >>"$stage/packages"
sort -u "$stage/packages" | while read -r package; do
    notice=/usr/share/doc/$package/copyright
    [ ! -e "$notice" ] || cp "$notice" "$root/share/licenses/$package"
done

here=$(dirname "$0")
${CC:-cc} -std=gnu17 -D_GNU_SOURCE -O2 -static -s -o "$stage/launcher" "$here/launcher.c"
for program in "$root"/libexec/*; do
    cp "$stage/launcher" "$root/bin/${program##*/}"
done
cp -R "$here/../slurm" "$root/share/slurm"

mkdir -p "$output"
tar -C "$stage" --owner=0 --group=0 -I 'gzip -2' -cf "$stage/archive" "$name"
mv "$stage/archive" "$output/$name.tar.gz"
echo "$output/$name.tar.gz"
