#!/bin/bash
# Installs what the named groups of packaging/packages.txt need and this machine lacks.
set -euo pipefail

if ! command -v apt-get > /dev/null; then
	echo "This is not Debian or Ubuntu: install the equivalents of packaging/packages.txt ($*) yourself." >&2
	exit 0
fi

installed=" $(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed//p' | tr ',\n' '  ') "
missing=()
while read -r group packages; do
	[[ " $* " == *" $group "* ]] || continue
	for package in $packages; do
		[[ $package != *@* ]] || grep -qx "ID=${package#*@}" /etc/os-release || continue
		package=${package%@*}
		[[ $installed =~ \ (${package//+/\\+})\  ]] || missing+=("$package")
	done
done < "$(dirname "$0")/../packaging/packages.txt"
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
echo "Installing: ${missing[*]}" >&2
# One broken source of somebody else's is no reason to stop; if ours is, the next step says so.
"${as_root[@]}" apt-get update -qq || true
# The tests start their own servers, in a closed network. Installing one must not open a port on this machine.
presets=/run/systemd/system-preset
"${as_root[@]}" mkdir -p $presets
trap '"${as_root[@]}" rm -f $presets/00-ambit.preset' EXIT
printf 'disable %s\n' 'fcgiwrap*' 'haproxy*' 'nginx*' 'postgresql*' 'squid*' 'ssh.*' | "${as_root[@]}" tee $presets/00-ambit.preset > /dev/null
options=(-y -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=120)
# A CI machine is thrown away, and syncing each file takes minutes.
[ -z "${CI-}" ] || options+=(-o DPkg::Options::=--force-unsafe-io)
wanted=$(IFS=,; echo "${missing[*]}")
"${as_root[@]}" apt-get satisfy "${options[@]}" "$wanted" > /dev/null
