# The cache changes how long a run takes, and nothing else.
# RUN: %python %s %S/../Import/Inputs/models/saved2

import hashlib
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import assert_mentions, scratch, tool
from training import folder

LOOKUP = """
node { name: 't' op: 'HashTableV2' attr { key: 'key_dtype' value { type: DT_STRING } }
       attr { key: 'value_dtype' value { type: DT_INT64 } } }
node { name: 'path' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'words' } } } }
node { name: 'word' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'cat' } } } }
node { name: 'none' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT64 int64_val: -1 } } } }
node { name: 'fill' op: 'InitializeTableFromTextFileV2' input: ['t', 'path']
       attr { key: 'key_index' value { i: -2 } } attr { key: 'value_index' value { i: -1 } } }
node { name: 'id' op: 'LookupTableFindV2' input: ['t', 'word', 'none', '^fill'] }
"""


def new_folder():
    (made := folder()).mkdir()
    return made


def run(*arguments, bound="1G", **options):
    """Returns the output, and whether the compiler was loaded."""
    env = {**os.environ, "DTF_CACHE_DIR": str(cache), "DTF_CACHE_BYTES": bound, "LD_DEBUG": "files"}
    result = tool("dtf-run", *arguments, env=env, **options)
    return result.stdout or result.stderr, "libdtf-compiler" in result.stderr


def program_with(values):
    """One whose weights are in an archive. Since that is compressed, the bundle has them too."""
    values = np.array(values, np.int32)
    kind = f"tensor<{values.size}xi32>"
    digest = hashlib.sha256(f"i32[{values.size}]".encode() + hashlib.sha256(values).digest())
    np.savez_compressed(archive := scratch(".npz"), **{(name := digest.hexdigest()[:24]): values})
    text = f"""func.func @main() -> {kind} {{
      %w = dtf.weights "{name}" in "{archive}" : {kind}
      return %w : {kind}
    }}"""
    return scratch(".mlir", text), archive


def a_vocabulary_is_read_as_it_is():
    here, there, lookup = new_folder(), new_folder(), (scratch(".pbtxt", LOOKUP), "--fetch=id")
    words = here / "words"
    assert_mentions(run(*lookup, cwd=here, status=1)[0], "cannot read 'words'")
    words.write_text("cat\ndog\n")
    assert run(*lookup, cwd=here) == ("id = 0\n", True)
    words.touch()
    assert run(*lookup, cwd=here) == ("id = 0\n", False)
    before = words.stat()
    words.write_text("dog\ncat\n")
    os.utime(words, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(*lookup, cwd=here) == ("id = 1\n", True)
    (there / "words").symlink_to("/dev/stdin")
    assert run(*lookup, cwd=there, input="a\nb\ncat\n") == ("id = 2\n", True)
    assert run(*lookup, cwd=there, input="cat\n") == ("id = 0\n", True)


def weights_are_read_as_they_are():
    program, archive = program_with([4, 5])
    assert [run(program), run(program)] == [("w = [4, 5]\n", True), ("w = [4, 5]\n", False)]
    np.savez(archive, other=[1])
    assert_mentions(run(program, status=1)[0], "belongs to another program")


def a_model_has_its_own_variables():
    first, second = (Path(shutil.copytree(sys.argv[1], folder())) for _ in range(2))
    shutil.rmtree(second / "variables")
    for copy in (first, second):
        (copy / "saved_model.pb").rename(copy / "renamed.pb")
    np.save(features := scratch(".npy"), np.ones((1, 300)))
    run("renamed.pb", f"--feed=features={features}", cwd=first)
    assert_mentions(
        run("renamed.pb", f"--feed=features={features}", cwd=second, status=1)[0], str(second)
    )


def a_large_entry_leaves_the_others():
    small = [program_with([n])[0] for n in range(3)]
    assert all(run(program, bound="100K")[1] for program in small)
    for size in (25_000, 50_000):
        run(program_with(np.arange(size))[0], bound="100K")
        assert not any(run(program, bound="100K")[1] for program in small)
    # The least recently used one goes.
    entry = min(cache.iterdir(), key=lambda file: file.stat().st_mtime_ns)
    bound = str(entry.stat().st_size * 7 // 2)
    run(program_with([3])[0], bound=bound)
    assert not entry.exists() and len(list(cache.iterdir())) == 3


def runs_at_once_compile_once():
    program = program_with([7])[0]
    with ThreadPoolExecutor(4) as pool:
        assert sum(compiled for _, compiled in pool.map(run, [program] * 4)) == 1
    assert len(list(cache.iterdir())) == 1


def only_the_users_own_entries_are_run():
    one, two = program_with([1])[0], program_with([2])[0]
    run(one)
    (entry,) = cache.iterdir()
    assert entry.stat().st_mode & 0o777 == 0o600
    entry.chmod(0o660)
    assert run(one)[1] and not run(one)[1]
    run(two)
    (other,) = set(cache.iterdir()) - {entry}
    other.rename(entry)
    assert run(one) == ("w = [1]\n", True)


for check in (
    a_vocabulary_is_read_as_it_is,
    weights_are_read_as_they_are,
    a_model_has_its_own_variables,
    a_large_entry_leaves_the_others,
    runs_at_once_compile_once,
    only_the_users_own_entries_are_run,
):
    cache = folder()
    check()
