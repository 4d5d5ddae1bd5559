#!/bin/bash
# cross.sh BUILD: compiles and links everything for aarch64. The libraries are unpacked under BUILD, not installed.
set -euo pipefail
mkdir -p "$1"
build=$(realpath "$1")
root=$build/sysroot
if [ ! -d "$root" ]; then
	mkdir -p "$build"/apt/{lists,archives}/partial
	: > "$build/apt/status"
	apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
		-o Dir::State="$build/apt" -o Dir::State::status="$build/apt/status" -o Dir::Cache="$build/apt")
	"${apt[@]}" update
	"${apt[@]}" satisfy -y --download-only --no-install-recommends \
		"$(sed -n 's/^build //p' packaging/packages.txt | tr ' ' '\n' | grep -e '-dev$' | paste -sd,)"
	for deb in "$build"/apt/archives/*.deb; do
		dpkg-deb -x "$deb" "$root.new"
	done
	# Absolute links would lead to this machine's own libraries.
	find "$root.new" -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$root" {} \;
	mv "$root.new" "$root"
fi

cat > "$build/aarch64.ini" << END
[binaries]
c = ['aarch64-linux-gnu-gcc', '--sysroot=$root']
ar = 'aarch64-linux-gnu-gcc-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
[properties]
sys_root = '$root'
pkg_config_libdir = ['$root/usr/lib/aarch64-linux-gnu/pkgconfig', '$root/usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
[ -f "$build/build.ninja" ] || meson setup "$build" --cross-file "$build/aarch64.ini" -Dwerror=true -Ddebug=false
ninja -C "$build"
readelf -h "$build/bin/ambit" | grep AArch64
