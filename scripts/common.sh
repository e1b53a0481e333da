# shellcheck shell=bash
# Sourced by every script here: strict mode, the checkout's path and a scratch folder that is removed on exit.
set -euo pipefail

# shellcheck disable=SC2034 # The scripts use it.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

die() {
    echo "${0##*/}: $1" >&2
    exit 1
}
