#!/bin/bash
# fuzz.sh BUILD SECONDS NAME: runs one libFuzzer target, with no network.
# Its corpus, log and findings stay in BUILD/fuzz/NAME.
set -euo pipefail
out=$1/fuzz/$3
mkdir -p "$out/corpus"
seeds=()
[ ! -d "tests/fuzz/seeds/$3" ] || seeds=("tests/fuzz/seeds/$3")
if UBSAN_OPTIONS=halt_on_error=1 unshare --map-current-user --net "$1/tests/fuzz_$3" -max_total_time="$2" -timeout=10 \
	-artifact_prefix="$out/" "$out/corpus" "${seeds[@]}" > "$out/log" 2>&1; then
	echo "$3: $(tail -n 1 "$out/log")"
else
	tail -n 40 "$out/log"
	exit 1
fi
