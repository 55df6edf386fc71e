"""python -m dtf SCRIPT [ARGUMENTS] runs a script with dtf.Server in place of TensorFlow's."""

import os
import runpy
import sys

from dtf._library import reserve_standard_streams
from dtf.server import Server, has_started_any


def replace_servers() -> None:
    import tensorflow

    from dtf._callbacks import record_set_shapes
    from dtf._refusals import refuse_the_rest

    original = tensorflow.compat.v1.train.Server
    # TensorFlow exports the class from many modules, and reaches the public ones through proxies.
    v1 = tensorflow.compat.v1
    for public in (v1.train, v1.distribute, tensorflow.train, tensorflow.distribute):
        if getattr(public, "Server", None) is original:
            public.Server = Server
    for name, module in list(sys.modules.items()):
        if name.startswith("tensorflow") and vars(module).get("Server") is original:
            vars(module)["Server"] = Server
    refuse_the_rest(original)
    # The script may build its graph before its server.
    record_set_shapes()


def main() -> int:
    reserve_standard_streams()
    if len(sys.argv) < 2 or not os.path.exists(sys.argv[1]):
        print(__doc__, file=sys.stderr)
        return 2
    replace_servers()
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
    if not has_started_any():
        print("dtf: the script started no tf.train.Server for dtf to stand in for", file=sys.stderr)
    return 0


sys.exit(main())
