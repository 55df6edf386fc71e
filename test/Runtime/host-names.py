# A host may map its own name to loopback. Its task is still reachable, if it is meant to be.
# REQUIRES: namespaces
# RUN: unshare --net --mount --uts %python %s

import json
import os
import socket

from harness import Cluster, assert_mentions, scratch, tool

# This address stands for the one by which other machines know this one.
OUTSIDE = "10.0.0.1"
tool("ip", "link", "set", "lo", "up")
tool("ip", "address", "add", OUTSIDE, "dev", "lo")
socket.sethostname("here")
hosts = "127.0.0.1 localhost\n127.0.1.1 here alias\n127.0.1.2 twin\n10.0.0.2 there\n"
tool("mount", "--bind", scratch("", hosts), "/etc/hosts")
tool("dtf-run", f"--make-certificates={(keys := scratch('') + '.tls')}")
TLS = f"--tls={keys}"


def serving(own, other, *flags):
    config = json.dumps({"ps": [f"{own}:2222"], "worker": [other]})
    return ["dtf-run", "--serve", "--job_name=ps", *flags], {**os.environ, "TF_CONFIG": config}


for own, other, flags, is_public in [
    ("here", "there:2222", [TLS], True),
    ("alias", "there:2222", ["--insecure"], True),
    ("alias", "alias:2223", [TLS], True),
    ("here", "here:2223", ["--insecure"], True),
    ("alias", "alias:2223", ["--insecure"], False),
    ("here", "here:2223", [], False),
    ("here", "twin:2222", [TLS], False),
    ("here", "there:2222", [TLS, "--listen=here:2222"], False),
    ("localhost", "there:2222", [TLS], False),
    ("127.0.1.1", "there:2222", ["--insecure"], False),
]:
    with Cluster() as cluster, socket.socket() as near, socket.socket() as far:
        command, environment = serving(own, other, *flags)
        assert_mentions(cluster.spawn(*command, env=environment).stderr.readline(), "serving")
        assert near.connect_ex((own, 2222)) == 0
        assert (far.connect_ex((OUTSIDE, 2222)) == 0) == is_public, (own, other, flags)

command, environment = serving("here", "there:2222")
assert_mentions(
    tool(*command, env=environment, status=1).stderr, "worker:0", "another machine", "--tls"
)
