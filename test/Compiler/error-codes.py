# A failure's code comes from its cause, whatever words its message has.
# RUN: env DTF_RUN=%build/bin/dtf-run PYTHONPATH=%S/../../python:%S/../helpers %python %s

import dtf
from harness import assert_mentions, scratch

INVALID_ARGUMENT, NOT_FOUND, UNIMPLEMENTED = 3, 5, 12
X = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }\n"
VOCABULARY = """
node { name: 't' op: 'HashTableV2' attr { key: 'key_dtype' value { type: DT_STRING } }
       attr { key: 'value_dtype' value { type: DT_INT64 } } }
node { name: 'path' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'absent' } } } }
node { name: 'y' op: 'InitializeTableFromTextFileV2' input: ['t', 'path']
       attr { key: 'key_index' value { i: -2 } } attr { key: 'value_index' value { i: -1 } } }
"""
COMPLEX = (
    "node { name: 'y' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_COMPLEX64 } } } }"
)
WEIGHTS = """func.func @main() -> tensor<4xf32> {
  %y = dtf.weights "0" in "absent.npz" : tensor<4xf32>
  return %y : tensor<4xf32>
}"""

for text, target, code, words in [
    (X + "node { name: 'y' op: 'Svd' input: 'x' }", "y", UNIMPLEMENTED, "Svd"),
    (COMPLEX, "y", UNIMPLEMENTED, "element type"),
    (VOCABULARY, "y", NOT_FOUND, "absent"),
    (WEIGHTS, "y", NOT_FOUND, "absent.npz"),
    (WEIGHTS, "not supported", INVALID_ARGUMENT, "not supported"),
    (WEIGHTS, "No such file or directory", INVALID_ARGUMENT, "No such file"),
]:
    try:
        dtf.compile(scratch("", text), target=target, cpu="portable")
    except dtf.Error as error:
        assert_mentions(str(error), words)
        assert error.code == code, (error.code, str(error))
    else:
        raise AssertionError(text)
