"""Makes a file again only if what it is made from has changed."""

import hashlib
from collections.abc import Callable
from pathlib import Path


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode()
        hashed.update(len(data).to_bytes(8, "little") + data)
    return hashed.hexdigest()


def identity(path: Path) -> str:
    """Stands in for the contents of an installed file, which is not rebuilt with the same ones."""
    if not path.exists():
        return ""
    return f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}"


def refresh(file: Path, sources: str, make: Callable[[Path], object]) -> bool:
    """`sources` is a digest. Returns whether the file was made."""
    stamp = file.with_name(f"{file.name}.stamp")
    if file.exists() and stamp.exists() and stamp.read_text() == sources:
        return False
    # A file that was cut short must not pass for the earlier one.
    stamp.unlink(missing_ok=True)
    make(file)
    stamp.write_text(sources)
    return True
