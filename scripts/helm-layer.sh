#!/usr/bin/env bash
# Packs a helm program as a Lambda layer, which Lambda unpacks to /opt/helm/helm.
source "$(dirname "$0")/common.sh"

[[ $# -eq 2 ]] || die "usage: helm-layer.sh HELM OUT.zip"
[[ -f $1 && -x $1 ]] || die "$1 is not a program"

install -d -m 755 "$scratch/helm"
install -m 755 "$1" "$scratch/helm/helm"
# Helm is under the same licence as this project, and a copy has to travel with it.
install -m 644 "$root/LICENSE" "$scratch/helm/LICENSE"

# With fixed times the same helm gives the same zip, and a deployment publishes no new layer version.
touch -t 200001010000 "$scratch/helm" "$scratch"/helm/*
python3 -m zipfile --create "$scratch/layer.zip" "$scratch/helm"
mv "$scratch/layer.zip" "$2"
