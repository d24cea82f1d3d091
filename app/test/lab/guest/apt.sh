# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Sourced by the scripts that download Debian packages, from the mirror that apt already uses.

# use_private_apt stable|backports|trixie DIR
# Set the array `apt` to options that keep the sources and lists in DIR. They need no root, and
# leave apt's state alone.
use_private_apt() {
	local wanted=$1 work=$2 suite mirror

	mkdir -p "$work/lists/partial"
	suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016 # apt expands the variable.
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
		"Release: $suite" 'Component: main' | sed -n 1p)
	if [[ -z $mirror ]]; then
		echo "$(basename "$0"): apt has no source for Debian $suite" >&2
		exit 1
	fi
	# The cases know these kernels' faults, so they are Debian 12's on any host.
	case $wanted in
	stable) suite=bookworm ;;
	backports) suite=bookworm-backports ;;
	*) suite=$wanted ;;
	esac

	echo "deb [arch=amd64] $mirror $suite main" >"$work/sources.list"
	apt=(-qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" -o Dir::Cache="$work"
		-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null)
	apt-get "${apt[@]}" --error-on=any update
}
