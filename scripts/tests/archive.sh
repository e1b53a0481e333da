#!/usr/bin/env bash
# Tests the release archive as its user meets it: verified, unpacked elsewhere and run.
source "$(dirname "$0")/common.sh"

[[ $# -eq 1 ]] || die "usage: archive.sh DIR"
cd "$1" || exit

has_every_zip_of_the_template() {
    local zips
    mapfile -t zips < <(grep -Po '(Code|Content)Uri: \K\S+' template.yaml)
    ((${#zips[@]} > 0)) && ls "${zips[@]}"
}

check "the archive matches SHA256SUMS" sha256sum --check --strict SHA256SUMS
read -r _ archive <SHA256SUMS
check "the archive unpacks" tar --extract --file "$archive" --directory "$scratch"

cd "$scratch/${archive%.tar.gz}" || exit
check "it holds the licence" cmp LICENSE "$root/LICENSE"
check "it holds every zip that its template names" has_every_zip_of_the_template
check "its CLI rehearses outside the checkout" rehearse_elsewhere "$PWD/eks-cfn"
