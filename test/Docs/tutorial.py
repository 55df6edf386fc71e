# Types a page's commands into one shell, and expects what it shows. `...` stands for any text.
# Further pages give only their files.
# RUN: %python %s docs/tutorial.md

import re
import sys
import tempfile
from pathlib import Path

from harness import free_address, tool
from manual import blocks_of

MARK = "-- next command --\n"
addresses = {f"localhost:{port}": free_address() for port in (2222, 2223, 2224, 8000, 8001)}

with tempfile.TemporaryDirectory() as folder:
    commands, outputs = [], []
    borrowed = [block for page in sys.argv[2:] for block in blocks_of(page) if block.file]
    for block in borrowed + blocks_of(sys.argv[1]):
        text = re.sub(r"localhost:\d+", lambda address: addresses[address[0]], block.text)
        if block.file:
            Path(folder, block.file).write_text(text)
        for command, output in re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:[^$].*\n)*)", text, re.M):
            commands.append(command)
            outputs.append(output)
    assert len(commands) > 10

    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
    script += "".join(f"{command}echo '{MARK.strip()}'\n" for command in commands)
    printed = tool("bash", "-ec", script, cwd=folder).stdout.split(MARK)
    for command, shown, got in zip(commands, outputs, printed[:-1], strict=True):
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert re.fullmatch(pattern, got, re.S), f"{command}printed:\n{got}"
