# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Sourced by the scripts that boot a guest for a test. Each defines skip(), which ends it.

PATH=$PATH:/usr/sbin:/sbin
lab=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# Meson sets the second for some tests, so that one run of all suites meets both kernels.
export LAB_KERNEL=${LAB_KERNEL:-${LAB_DEFAULT_KERNEL:-stable}}

cannot_start() {
	[[ ${CI-} == true ]] || skip "$1"
	echo "The lab cannot start: $1" >&2
	exit 1
}

# Replace the script with a command that has a network and a PID namespace to itself. The latter
# takes QEMU and the peers down with the command, however that ends.
exec_in_namespaces() {
	local isolate=(unshare --net --pid --fork --kill-child --mount-proc)

	((EUID == 0)) || isolate+=(--map-root-user)
	"${isolate[@]}" ip tuntap add probe mode tap ||
		cannot_start "it needs root or user namespaces, and /dev/net/tun"
	# There is no way to the mirror from inside the namespace.
	"$lab/rxe-guest" --kernel "$LAB_KERNEL" --prepare || cannot_start "there is no guest to boot"
	exec "${isolate[@]}" "$@"
}
