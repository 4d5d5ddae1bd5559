#!/bin/bash
# coverage.sh BUILD PERCENT: runs every test, and fails if they reach less than PERCENT of the lines in src/.
set -euo pipefail
rm -rf "$1/profiles"
mkdir -m 777 "$1/profiles"
status=0
meson test -C "$1" --no-rebuild --print-errorlogs || status=1
AMBIT_TEST_BUILD=$1 "$PYTHON" -B -m pytest -q tests || status=1

objects=("$1/bin/ambit")
for file in "$1"/libexec/ambit/* "$1"/tests/test_*; do
	[ -d "$file" ] || objects+=(-object "$file")
done
llvm-profdata merge -o "$1/all.profdata" "$1"/profiles/*
llvm-cov show -instr-profile "$1/all.profdata" -format html -output-dir "$1/html" "${objects[@]}" src
llvm-cov report -instr-profile "$1/all.profdata" "${objects[@]}" src | awk -v least="$2" '
	$10 ~ /%$/ { printf "%-36s %6d lines %5d missed %8s\n", $1, $8, $9, $10 }
	$1 == "TOTAL" { total = $10 + 0 }
	END { exit total < least }'
echo "Line by line: $1/html/index.html"
exit $status
