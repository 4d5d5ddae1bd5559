#!/bin/bash
# Runs every test twice, side by side: as an ordinary user, and as root under ASan and UBSan.
set -uo pipefail

# suite BUILD USER [sudo]
suite() {
	local status=0
	meson test -C "$1" --no-rebuild --print-errorlogs --num-processes 1 || status=1
	"${@:3}" env AMBIT_TEST_BUILD="$1" AMBIT_TEST_USER="$2" "$PYTHON" -B -m pytest -q --durations=10 tests || status=1
	return $status
}

second=(root)
if ((EUID != 0)); then
	second=(tester)
	! sudo -n true 2> /dev/null || second=(root sudo "--preserve-env=CI,AMBIT_TEST_CACHE")
fi

log=build-asan/tests.log
UBSAN_OPTIONS=halt_on_error=1 suite build-asan "${second[@]}" > $log 2>&1 &
echo "== As an ordinary user (a second run, as ${second[0]} with sanitizers, goes to $log)"
suite build-test tester
status=$?
wait $! || status=1
echo "== As ${second[0]}, with sanitizers"
cat $log
[ "${second[0]}" = root ] || echo "NOT TESTED AS ROOT, since sudo wants a password. \`sudo make test\` runs those tests too."
exit $status
