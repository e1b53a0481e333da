#!/usr/bin/env bash
# Writes the release archive and its SHA256SUMS, from a built CLI and what `make package` left in dist/lambda.
source "$(dirname "$0")/common.sh"

[[ $# -eq 2 ]] || die "usage: archive.sh CLI OUTDIR"
cli=$1 out=$2

version=$("$cli" --version)
name=eks-cfn-${version##* }-$(uname -m)-linux
stage=$scratch/$name

# The zips keep their place relative to template.yaml, so the unpacked folder deploys as a checkout does.
install -D -m 755 "$cli" "$stage/eks-cfn"
install -D -m 644 -t "$stage/dist/lambda" \
    "$root"/dist/lambda/{cluster-on-event,cluster-is-complete,kubectl-handler,helm-layer}.zip
cp -R "$root"/{template.yaml,LICENSE,README.md,docs,examples} "$stage"

mkdir -p "$out"
tar --create --gzip --file "$out/$name.tar.gz" --directory "$scratch" \
    --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX "$name"
cd "$out"
sha256sum "$name.tar.gz" | tee SHA256SUMS
