# An editor gets the dialect's errors, hovers and completions.
# RUN: %python %s

import json
import re

from harness import assert_mentions, tool

SOUND = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = dtf.neg %x on "/job:ps" : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
FILE = {"uri": "file:///model.mlir"}


def at(line, column):
    return {"textDocument": FILE, "position": {"line": line, "character": column}}


requests = ""
for number, method, parameters in [
    (0, "initialize", {"capabilities": {}}),
    (None, "textDocument/didOpen", {"textDocument": FILE | {"languageId": "mlir", "version": 1, "text": SOUND}}),
    (1, "textDocument/hover", at(2, 10)),
    (2, "textDocument/completion", at(1, 7)),
    (None, "textDocument/didChange",
     {"textDocument": FILE | {"version": 2}, "contentChanges": [{"text": SOUND.replace("job", "jbo")}]}),
    (3, "shutdown", None),
    (None, "exit", None),
]:  # fmt: skip
    request = {"jsonrpc": "2.0", "method": method, "params": parameters}
    text = json.dumps(request if number is None else request | {"id": number})
    requests += f"Content-Length: {len(text)}\r\n\r\n{text}"

output = tool("dtf-lsp-server", "--stdio", input=requests).stdout
replies = [json.loads(text) for text in re.split(r"Content-Length: \d+\s+", output)[1:]]
results = {reply["id"]: reply["result"] for reply in replies if "id" in reply}
clean, faulty = (reply["params"]["diagnostics"] for reply in replies if "method" in reply)
assert clean == [] and faulty[0]["range"]["start"]["line"] == 1
assert_mentions(faulty[0]["message"], "/jbo:ps")
assert_mentions(results[1]["contents"]["value"], "dtf.neg", "tensor<2xf32>")
assert "dtf" in [item["label"] for item in results[2]["items"]]
