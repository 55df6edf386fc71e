#!/usr/bin/env bash
# Starts from nothing, as a new user would, with what is committed. All checks but `packages` and
# `wheels` build the whole project. It needs root and debootstrap; MIRROR names another Debian mirror.
#
#   quickstart, check   that script of the README, from a clean clone in a new Debian 12
#   packages            the two Debian packages, in a new Debian 12
#   wheels              the two wheels, in a new Debian 12 that has only Python
#   pip                 pip install from a git URL
#   fetch-content       examples/embed-cpp with FetchContent from a git URL
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT

new_debian() {
  debootstrap bookworm "$work/debian" ${MIRROR:+"$MIRROR"} >/dev/null
  # Debian 12 has LLVM 22 among its updates.
  rm "$work/debian/etc/apt/sources.list"
  cp -r /etc/apt/{sources.list*,apt.conf.d} "$work/debian/etc/apt"
  cp /etc/hosts "$work/debian/etc"
  # A mirror of PyPI may have a certificate that only this machine trusts.
  cp -r --parents /usr/local/share/ca-certificates "$work/debian"
}
# The mounts, and all processes, end with the command.
inside() {
  unshare --mount --pid --fork bash -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"
    exec chroot "$0" env HOME=/root bash -ec "$1"' "$work/debian" "$1"
}

case ${1:-} in
quickstart | check)
  new_debian
  git clone --quiet "$root" "$work/debian/dtf"
  time inside "/dtf/scripts/$1"
  ;;
packages)
  "$root/scripts/package"
  new_debian
  cp "$root"/build/packages/*.deb "$root/examples/cluster.json" "$work/debian"
  "$root/build/bin/dtf-compile" "$root/examples/two_losses.mlir" --cluster="$root/examples/cluster.json" \
    -o "$work/debian/two_losses.dtfb"
  inside 'apt-get update -qq && apt-get install -qq -y /dtf-runtime_*.deb
    [[ $(dpkg-query -W) != *llvm* ]]
    [[ $(dtf-run two_losses.dtfb --cluster=cluster.json --steps=200) == "x = 110" ]]
    apt-get install -qq -y /dtf-compiler_*.deb
    [[ $(dtf-run /usr/share/doc/dtf/examples/two_losses.mlir --cluster=cluster.json --steps=200) == "x = 110" ]]'
  ;;
wheels)
  "$root/scripts/package"
  new_debian
  mkdir -p "$work/debian/dtf/build"
  git -C "$root" archive HEAD README.md docs examples test/helpers | tar -x -C "$work/debian/dtf"
  cp -r "$root/build/packages" "$work/debian/dtf/build"
  # pip and the model hub may need this machine's settings and certificates.
  cp /etc/ssl/certs/ca-certificates.crt "$work/debian/trusted.crt"
  python3 -m pip download --quiet --dest "$work/debian/wheels" numpy huggingface_hub 'tensorflow-cpu==2.22.*' \
    'keras==3.15.*' 'tritonclient[grpc]'
  inside 'apt-get update -qq && apt-get install -qq -y --no-install-recommends curl python3-venv >/dev/null
    [[ $(dpkg-query -W) != *@(llvm|grpc|protobuf)* ]]
    export PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels SSL_CERT_FILE=/trusted.crt
    python3 -m venv /small && /small/bin/pip install -q --find-links /dtf/build/packages dtf-runtime
    python3 -m venv /env && . /env/bin/activate && pip install -q tensorflow-cpu keras "tritonclient[grpc]"
    for page in README.md docs/installing.md docs/onnx.md docs/tutorial.md; do python /dtf/test/helpers/guide.py $page; done
    python /dtf/test/helpers/guide.py docs/serving.md docs/tutorial.md
    dtf-compile /dtf/examples/two_losses.mlir --cluster=/dtf/examples/cluster.json -o /two_losses.dtfb
    [[ $(/small/bin/dtf-run /two_losses.dtfb --cluster=/dtf/examples/cluster.json --steps=200) == "x = 110" ]]'
  ;;
pip)
  cd "$work"
  /usr/bin/python3 -m venv venv
  time venv/bin/pip install --quiet "git+file://$root"
  [[ $(venv/bin/python "$root/examples/embed-python/main.py" localhost:2222 localhost:2223) == "slope 3.000"* ]]
  ;;
fetch-content)
  cd "$work"
  cp "$root/examples/embed-cpp/main.cpp" .
  fetch="include(FetchContent)\nFetchContent_Declare(dtf GIT_REPOSITORY file://$root GIT_TAG $(git -C "$root" rev-parse HEAD))"
  sed "s|^find_package(DTF.*|$fetch\nFetchContent_MakeAvailable(dtf)|" "$root/examples/embed-cpp/CMakeLists.txt" >CMakeLists.txt
  CC=clang-22 CXX=clang++-22 cmake -GNinja -B build -DCMAKE_BUILD_TYPE=Release
  time cmake --build build --target embed-cpp --parallel "$(nproc)"
  [[ $(build/embed-cpp localhost:2222 localhost:2223) == *"total = 14 16" ]]
  ;;
*) echo "usage: $0 quickstart | check | packages | wheels | pip | fetch-content" >&2 && exit 2 ;;
esac
echo passed
