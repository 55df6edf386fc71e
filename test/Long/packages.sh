#!/usr/bin/env bash
# Checks what scripts/package builds, unpacked into a folder. fresh-systems.sh installs it instead.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/package
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

runtime=$(echo build/packages/dtf-runtime_*.deb) compiler=$(echo build/packages/dtf-compiler_*.deb)
needs=$(dpkg-deb --field "$runtime" Depends)
[[ $needs == *libgrpc++* && $needs != *llvm* && $needs != *mlir* ]]
needs=$(dpkg-deb --field "$compiler" Depends)
[[ $needs == *dtf-runtime* && $needs == *libmlir* ]]

/usr/bin/python3 test/helpers/harness.py "$work/cluster.json" ps=1 worker=2
build/bin/dtf-compile examples/two_losses.mlir --cluster="$work/cluster.json" -o "$work/two_losses.dtfb"
train() { DTF_CACHE_DIR='' "$work/usr/bin/dtf-run" "$1" --cluster="$work/cluster.json" --steps=200 2>&1; }

dpkg-deb --extract "$runtime" "$work"
[[ $(train "$work/two_losses.dtfb") == "x = 110" ]]
[[ $(train examples/two_losses.mlir) == *"the compiler cannot be loaded"* ]]
dpkg-deb --extract "$compiler" "$work"
[[ $(train "$work/usr/share/doc/dtf/examples/two_losses.mlir") == "x = 110" ]]
echo passed
