#!/usr/bin/env bash
# Checks what scripts/package builds: the Debian packages unpacked into a folder, and the wheels in new
# virtual environments. It downloads MiniLM, and needs DTF_TENSORFLOW_PYTHON and what scripts/check has
# installed. With DTF_TORCH_PYTHON, it also tries PyTorch. fresh-systems.sh starts from nothing instead.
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

export DTF_CACHE_DIR=$work/cache PYTHONDONTWRITEBYTECODE=1
install() { "$1" -m pip install --quiet --no-index --no-deps --find-links build/packages "${@:2}"; }
packages_of() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

for wheel in dtf:100 dtf-runtime:20; do
  name=${wheel%:*}
  (($(stat -c %s build/packages/"${name/-/_}"-*.whl) < ${wheel#*:} * 1000000))
  /usr/bin/python3 -m venv "$work/$name"
  install "$work/$name/bin/python" "$name"
  site=$(packages_of "$work/$name/bin/python")
  outside=$(ldd "$site"/dtf/{bin,lib}/* "$site"/dtf*.libs/* | grep '=>' | grep -v "=> $site/" |
    grep -Ev '^\s(libc|libm|libgcc_s|libstdc\+\+)\.so' || true)
  [[ ! $outside ]] || { echo "$name needs $outside" && exit 1; }
done
"$work/dtf/bin/pip" install --quiet huggingface_hub
# NumPy and TensorFlow come from the environment that has them already.
for name in dtf dtf-runtime; do
  packages_of "$DTF_TENSORFLOW_PYTHON" >"$(packages_of "$work/$name/bin/python")/tensorflow.pth"
done

small=$work/dtf-runtime/bin
[[ $("$small/dtf-run" "$work/two_losses.dtfb" --cluster="$work/cluster.json" --steps=200) == "x = 110" ]]
[[ $("$small/dtf-serve" --version) == dtf-serve* && ! -e $small/dtf-compile ]]
[[ $("$small/python" -c 'import dtf; dtf.Graph()' 2>&1) == *"install dtf in place of dtf-runtime"* ]]

export PATH=$work/dtf/bin:$PATH
dtf-opt examples/two_losses.mlir --dtf-partition-pipeline="cluster=$work/cluster.json" | grep -q dtf.send
follow() { /usr/bin/python3 test/helpers/guide.py "$1"; }
follow README.md
follow docs/onnx.md
PATH=/usr/bin:/bin follow docs/installing.md

install python --target "$work/alone" dtf
beside() {
  PYTHONPATH=$work/alone "$1" test/Long/Inputs/beside.py dtf "$2"
  PYTHONPATH=$work/alone "$1" test/Long/Inputs/beside.py "$2" dtf
}
beside "$DTF_TENSORFLOW_PYTHON" tensorflow
beside build/onnx-oracle/bin/python onnxruntime
[[ ! ${DTF_TORCH_PYTHON:-} ]] || beside "$DTF_TORCH_PYTHON" torch
echo passed
