#!/bin/sh
# This module's go.mod replaces the root module with the folder above, but
# whoever depends on it gets the version that it requires instead.
#
#   pin.sh refresh   require the root module at HEAD; commit the result afterwards
#   pin.sh check     build this module against that version, without the replace
set -eu

root=github.com/trimtab-go/trimtab
cd "$(dirname "$0")"
checkout=$(git rev-parse --show-toplevel)

fail() {
	echo "pin.sh: $*" >&2
	exit 1
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The go command fetches the root module from this checkout, so the commit need
# not be published, and no configuration file changes. It finds only commits that
# are on a branch, and CI often has none, hence a view of the checkout with one.
head=$(git rev-parse HEAD)
git clone --quiet --bare --shared "$checkout" "$scratch/view"
git --git-dir="$scratch/view" update-ref refs/heads/trimtab-pin "$head"
n=${GIT_CONFIG_COUNT:-0}
export "GIT_CONFIG_KEY_$n=url.file://$scratch/view.insteadOf" "GIT_CONFIG_VALUE_$n=https://$root" GIT_CONFIG_COUNT=$((n + 1))
export GOPRIVATE="$root" GONOPROXY="$root" GONOSUMDB="$root" GOWORK=off

# A copy of go.mod and go.sum without the replace.
cp go.mod go.sum "$scratch"
go mod edit -dropreplace="$root" "$scratch/go.mod"

case ${1:-} in
refresh)
	git diff --quiet HEAD -- "$checkout" ':!.' ||
		echo "pin.sh: uncommitted changes to the root module are not part of the pin" >&2
	version=$(cd "$scratch" && rm go.mod && go list -m -f '{{.Version}}' "$root@$head")
	go mod edit -require="$root@$version"
	go mod tidy
	echo "pinned $root $version"
	;;
check)
	version=$(go list -m -f '{{.Version}}' "$root")
	# The module cache may still hold a commit that a rebase has since dropped.
	case $version in
	*[0-9]-????????????) commit=${version##*-} ;;
	*) commit=$version ;;
	esac
	git merge-base --is-ancestor "$commit" HEAD 2>/dev/null ||
		fail "the pinned $version is not in the history of HEAD: run 'pin.sh refresh', or in a shallow clone 'git fetch --unshallow'"
	# A replaced module has no line in go.sum. Every other line must be there already.
	go mod download -modfile="$scratch/go.mod" "$root"
	go build -modfile="$scratch/go.mod" -mod=readonly ./... ||
		fail "kube does not build against the pinned $version: commit the root module's changes, then run 'pin.sh refresh'"
	echo "kube builds against $root $version"
	;;
*)
	echo "usage: pin.sh refresh|check" >&2
	exit 2
	;;
esac
