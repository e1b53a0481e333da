#!/usr/bin/env bash
# Tests that what the CDK synthesizes with the construct goes through `check` and `rehearse`.
source "$(dirname "$0")/common.sh"

[[ $# -eq 1 ]] || die "usage: sample.sh CLI"
cli=$1

for revision in before after; do
    check "the sample app synthesizes ($revision)" \
        npm --prefix "$root/cdk" run synth:sample -- "$scratch/$revision" "$revision"
done
check "check finds the sample's change safe" "$cli" check "$scratch/before" "$scratch/after"
check "the sample deploys, updates and deletes" "$cli" rehearse --destroy "$scratch/before" "$scratch/after"
