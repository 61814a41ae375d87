#!/usr/bin/env bash
# Tries the wheel and the tarball as an ordinary user, in a fresh Debian with only Python, pip and g++.
# usage, as root after `make wheel`: try_wheel.sh bullseye|trixie FOLDER     (needs debootstrap)
set -euo pipefail
cd "$(dirname "$0")/../.."
release=${1:?name a release of Debian}
root=${2:?name a folder for its root}

if [[ ! -x $root/usr/bin/g++ ]]; then
  debootstrap --variant=minbase --include=g++,python3-pip,python3-venv "$release" "$root" >/dev/null
  chroot "$root" useradd --create-home user
  # It trusts the certificates that the host does.
  cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
fi

rm -rf "$root/home/user/trial"
install -d -m 777 "$root/home/user/trial"
cp build/packages/*.whl build/packages/*.tar.gz lessons/banks.cu tests/packages/as_user.sh \
  tests/packages/opencl_sum.py tests/e2e/programs/numba_histogram.py "$root/home/user/trial"

unshare --mount sh -c 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" &&
  exec chroot --userspec=user "$0" env -i HOME=/home/user PATH=/usr/bin:/bin \
    PIP_CERT=/etc/ssl/certs/ca-certificates.crt bash /home/user/trial/as_user.sh' "$root"
