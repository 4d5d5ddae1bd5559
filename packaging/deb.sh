#!/bin/bash
# deb.sh BUILD: packs the files that are installed under BUILD/root as BUILD/ambit_VERSION_ARCH.deb.
set -euo pipefail
umask 022
here=$(realpath "$(dirname "$0")")
cd "$1"
version=$(root/usr/bin/ambit --version | cut -d' ' -f2)

rm -rf debian ambit_*.deb
mkdir debian root/DEBIAN
cp "$here/debian/control" debian/
cat > debian/changelog << END
ambit ($version) unstable; urgency=medium

  * See changelog.gz.

 -- The ambit project <>  $(date -R -r "$here/../CHANGELOG.md")
END
install -m 755 "$here"/debian/{postinst,prerm} root/DEBIAN/
install -m 644 "$here/debian/triggers" root/DEBIAN/
install -D -m 644 "$here/../LICENSE" root/usr/share/doc/ambit/copyright
# These two are linked in.
for package in libevent-dev libyaml-dev; do
	install -m 644 /usr/share/doc/$package/copyright root/usr/share/doc/ambit/copyright.${package%-dev}
done
linked=$(dpkg-query -W -f '${source:Package} (= ${source:Version})\n' libevent-dev libyaml-dev | paste -sd,)
install -m 644 "$here/../CHANGELOG.md" root/usr/share/doc/ambit/changelog
# Debian's zsh looks here, and in site-functions only under /usr/local.
mv root/usr/share/zsh/{site-functions,vendor-completions}
gzip -9n root/usr/share/doc/ambit/changelog root/usr/share/man/*/*
echo "libambit 0 ambit (>= $version)" > root/DEBIAN/shlibs
(cd root && find usr -type f -exec md5sum {} + > DEBIAN/md5sums)

dpkg-shlibdeps root/usr/bin/* root/usr/libexec/ambit/* root/usr/lib/*/libambit.so.*.*
dpkg-gencontrol -Proot -Vlinked="$linked"
dpkg-deb --root-owner-group --build root .
