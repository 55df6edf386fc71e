"""The commands that a wheel puts on the PATH. Each becomes the program of its name.

This is outside the package, since importing that would add NumPy's start-up to every command.
"""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "dtf", "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def __getattr__(name: str) -> object:
    """The entry point `dtf_run` starts dtf-run, and so on."""
    if not name.startswith("dtf_"):
        raise AttributeError(name)
    return lambda: _become(name.replace("_", "-"))
