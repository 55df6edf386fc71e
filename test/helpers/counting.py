"""Jobs whose variables count, so that a step that is lost, repeated or torn shows."""

from pathlib import Path

from harness import assert_mentions, run, scratch, tool
from training import SETTER, steps_saved, wait_until

FOREVER = "--stop-at-step=2000000000"
HEAD = "!f = tensor<f32>\n!big = tensor<5000xf32>\n!q = !dtf.queue<!f>\n"


def program(step, arguments="", more="", init="", **starts):
    """`step` may use %one, and a scalar variable for each of `starts`."""
    handles = "".join(f'%{name} = dtf.variable "{name}" : !f\n' for name in starts)
    handles += "%one = dtf.constant dense<1.0> : !f\n"
    assigns = "".join(
        f"%{name}0 = dtf.constant dense<{start:.1f}> : !f\ndtf.assign %{name}, %{name}0 : !f\n"
        for name, start in starts.items()
    )
    return scratch(
        ".mlir",
        f"{HEAD}func.func @init() {{\n{handles}{assigns}{init}\nreturn\n}}\n"
        f"func.func @main({arguments}) {{\n{handles}{step}\nreturn\n}}\n{more}",
    )


def counter(*names):
    step = "\n".join(f"dtf.assign_add %{name}, %one : !f" for name in names)
    return program(step, **dict.fromkeys(names, 0))


def value(name, *flags):
    look = f"""{HEAD}func.func @main() -> !f {{
  %variable = dtf.variable "{name}" : !f
  %value, %read = dtf.read %variable : !f
  return %value : !f
}}"""
    return run(scratch(".mlir", look), *flags)["value"]


def saved(name, checkpoint):
    return value(name, f"--restore={checkpoint}")


def held(name, cluster):
    return value(name, cluster.connect("ps"))


def job(source, logdir, *flags, status=0):
    """Runs a job in one process, and returns what it said."""
    return tool("dtf-run", source, f"--logdir={logdir}", *flags, status=status).stderr


def start(cluster, task, source, *flags):
    name, index = task.split(":")
    place = [f"--cluster={cluster.file}", f"--job_name={name}", f"--task_index={index}", SETTER]
    return cluster.spawn("dtf-run", source, *place, *flags)


def await_words(process, words):
    said = ""
    while words not in said:
        line = process.stderr.readline()
        assert line, f"{words!r} is not in:\n{said}"
        said += line
    assert_mentions(said, words)


def await_steps(logdir, count=1):
    """Needs --checkpoint-steps or --checkpoint-seconds."""
    wait_until(lambda: max(steps_saved(logdir), default=0) >= count)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
