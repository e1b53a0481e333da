# shellcheck shell=bash
# Sourced by the tests of what is built and installed.
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

# check DESCRIPTION COMMAND...: shows the command's output only if it fails, and then ends the script.
check() {
    local description=$1
    shift
    if "$@" >"$scratch/output" 2>&1; then
        echo "ok: $description"
    else
        cat "$scratch/output"
        die "FAILED: $description"
    fi
}

# rehearse_elsewhere CLI [OPTION...]: creates, updates and deletes a stack that needs all three handlers,
# from a folder outside the checkout. CLI is an absolute path.
rehearse_elsewhere() (
    cli=$1
    shift
    cd "$(mktemp -d -p "$scratch")" &&
        cp "$root"/examples/demo/{1-create,2-upgrade}.yaml . &&
        env -u CARGO_TARGET_DIR "$cli" rehearse --destroy "$@" 1-create.yaml 2-upgrade.yaml
)
