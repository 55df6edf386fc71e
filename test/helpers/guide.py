"""guide.py PAGE [PAGE_WITH_FILES...]: does what a page of the manual tells its reader to do.

A block whose sentence ends in a file's name is saved under that. The commands of `console` blocks
are typed into one shell, and must print what the page shows, where `...` stands for any text. The
other `python` blocks are one script, which must print what its comments say. A `text` block is a
diagram. Any further block is an error, since nothing would test it.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import free_address
from manual import ROOT, blocks_of

MARK = "-- next command --\n"
# Only a hang takes this long.
PATIENCE = 600


def output_of(*command, folder):
    # A task that stays behind would keep a pipe open.
    with tempfile.TemporaryFile("w+") as printed:
        status = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=printed, timeout=PATIENCE
        ).returncode
        printed.seek(0)
        text = printed.read()
    assert status == 0, f"it ended with {status}, after it had printed:\n{text}"
    return text


def follow(folder, page, *pages_with_files):
    addresses = {}

    def free(address):
        return addresses.setdefault(address[0], free_address())

    commands, outputs, script = [], [], ""
    borrowed = [block for other in pages_with_files for block in blocks_of(other) if block.file]
    for block in borrowed + blocks_of(page):
        text = re.sub(r"localhost:\d+", free, block.text)
        if block.file:
            Path(folder, block.file).write_text(text)
        elif block.language == "python":
            script += text
        elif block.language != "text":
            assert block.language == "console", f"nothing runs this block of {page}:\n{text}"
            for command, output in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:[^$].*\n)*)", text, re.M):
                commands.append(command)
                outputs.append(output)
    assert commands or script, page

    for name in ("build", "examples"):
        Path(folder, name).symlink_to(ROOT / name)
    shell = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
    shell += "".join(f"{command}echo '{MARK.strip()}'\n" for command in commands)
    printed = output_of("bash", "-ec", shell, folder=folder).split(MARK)
    for command, shown, got in zip(commands, outputs, printed[:-1], strict=True):
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert re.fullmatch(pattern, got, re.S), f"{command}printed:\n{got}"
    if script:
        got = output_of("python", "-c", script, folder=folder).splitlines()
        wanted = re.findall(r"# prints (.*)", script)
        assert not wanted or got == wanted, got


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        follow(scratch, *sys.argv[1:])
