#!/usr/bin/env bash
# Builds the release archives and Debian packages into dist/.
# VERSION names the build; the default comes from git.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
	echo "v0.0.0-$(git rev-list --count HEAD)-g$(git rev-parse --short HEAD)")}
if [[ ! $version =~ ^v?[0-9][0-9A-Za-z.+-]*$ ]]; then
	echo "VERSION must look like v1.2.3, not '$version'" >&2
	exit 1
fi
number=${version#v}
# Debian sorts 1.2.3+4.gabc (commits after a tag) above 1.2.3, and 1.2.3~rc.1 below it.
package_version=$(sed -E 's/-([0-9]+-g[0-9a-f]+)/+\1/; s/^([0-9.]+)-/\1~/; s/-/./g' <<<"$number")
if ! maintainer=${MAINTAINER:-"$(git config user.name) <$(git config user.email)>"} || [[ $maintainer == *"<>" ]]; then
	echo "the package needs a maintainer: set git's user.name and user.email, or MAINTAINER" >&2
	exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"

for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64; do
	os=${target%/*} arch=${target#*/}
	name=gw_${number}_${os}_$arch
	echo "$name"
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
		go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/gw" ./cmd/gw
	if [[ $os == linux ]]; then
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
			go build -C kubernetes -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/gw-ingress" ./cmd/gw-ingress
	fi
	git ls-files -z README.md SECURITY.md 'LICENSE*' docs examples deploy ':!*.go' | tar -c --null -T - | tar -x -C "$stage/$name"
	tar -czf "$stage/dist/$name.tar.gz" --owner=0 --group=0 --numeric-owner -C "$stage" "$name"
	if [[ $os == linux ]]; then
		ARCH=$arch BINARY=$stage/$name/gw PACKAGE_VERSION=$package_version MAINTAINER=$maintainer \
			go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package -f deploy/deb/nfpm.yaml -p deb -t "$stage/dist"
	fi
done

(cd "$stage/dist" && shasum -a 256 gw_* >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
ls dist
