# The guide starts three hosts with the real mpirun. Each is a network namespace with a home of its own.
# REQUIRES: namespaces
# RUN: unshare --net --mount --uts --pid --fork --mount-proc %python %s

import os
import tempfile
from pathlib import Path

from guide import follow
from harness import tool

HOSTS = {f"node{n}": f"10.0.0.{n}" for n in (1, 2, 3)}
# It runs a command as a login on that host would.
SSH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1 && shift
exec nsenter --net=/run/netns/$host unshare --uts --mount \\
  sh -c "hostname $host; mount --bind {work}/$host {work}/home; cd {work}/home; $*"
"""

# All processes and mounts end with this one, which is the first of its namespace.
with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    names = {"localhost": "127.0.0.1", "desk": "10.0.0.9", **HOSTS}
    Path("hosts").write_text("".join(f"{ip} {name}\n" for name, ip in names.items()))
    network = (
        "mount -t tmpfs none /run; mount --bind hosts /etc/hosts; hostname desk; mkdir bin home\n"
    )
    network += "ip link set lo up; ip link add switch up type bridge; ip address add 10.0.0.9/24 dev switch\n"
    for host, ip in HOSTS.items():
        network += f"""mkdir {host}; ip netns add {host}
        ip link add to-{host} up master switch type veth peer name eth0 netns {host}
        ip -n {host} address add {ip}/24 dev eth0; ip -n {host} link set eth0 up; ip -n {host} link set lo up
        """
    tool("sh", "-ec", network)
    Path("bin/ssh").write_text(SSH.format(work=work))
    Path("bin/ssh").chmod(0o755)
    os.environ["PATH"] = f"{work}/bin:{os.environ['PATH']}"
    os.environ |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    follow("home", "docs/starting-a-cluster.md")
    assert all(Path(host, "certificates").is_dir() for host in HOSTS)
