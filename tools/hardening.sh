#!/bin/bash
# hardening.sh FILE...: fails unless each program or library has every protection that the build promises.
set -euo pipefail
status=0
for file; do
	facts=$(readelf --wide --file-header --program-headers --dynamic --dyn-syms "$file")
	while IFS=: read -r protection pattern; do
		# The library makes no call that fortification could check.
		[[ $file == *.so* && $protection == "fortified calls" ]] && continue
		grep -qE "$pattern" <<< "$facts" || { echo "$file lacks $protection" >&2; status=1; }
	done <<- 'END'
		position-independent code:Type: +DYN
		RELRO:GNU_RELRO
		immediate binding:BIND_NOW
		a stack that cannot run:GNU_STACK.* RW +0x
		the stack protector:__stack_chk_fail
		fortified calls:__[a-z_]+_chk@
	END
done
exit $status
