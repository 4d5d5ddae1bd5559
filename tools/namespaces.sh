#!/bin/sh
# The demo and the tests make their own closed network, which takes user namespaces. Names the fix if there are none.
unshare --user --map-root-user --net --mount true 2> /dev/null && exit 0
if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2> /dev/null)" = 1 ]; then
	cat >&2 <<- 'END'
		AppArmor restricts user namespaces here, as it does on Ubuntu 24.04. Lift that until the next boot with
		    sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
		and try again. An installed ambit needs no such change: its package (`make deb`) has a profile of its own.
	END
else
	echo "User namespaces do not work here. This is what \`ambit doctor\` finds:" >&2
	"$1" doctor >&2
fi
exit 1
