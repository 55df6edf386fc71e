"""Chats with a language model that was exported to ONNX with its cache, as Optimum does.

    pip install transformers jinja2
    python chat.py HuggingFaceTB/SmolLM2-135M-Instruct
    python chat.py my_folder --connect=localhost:2222 --hardware=measured.json

Each line of the standard input is one message. docs/generation.md explains the steps.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import dtf
import huggingface_hub
import numpy as np
import transformers


class Conversation:
    """One sequence. Its cache stays on the tasks, so each step feeds only the new tokens."""

    def __init__(self, entry: dtf.Entry, tokenizer: Any) -> None:
        self.entry, self.tokenizer = entry, tokenizer
        self.messages: list[dict[str, str]] = []
        self.sequence = entry.sequence()
        self.cached: list[int] = []

    def likeliest_after(self, tokens: list[int]) -> int:
        # A template may rewrite the earlier turns, and then the cache is of no use.
        if tokens[:-1][: len(self.cached)] != self.cached:
            self.sequence, self.cached = self.entry.sequence(), []
        feeds = {
            "input_ids": [tokens[len(self.cached) :]],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(len(self.cached), len(tokens))[None],
        }
        logits = self.sequence.run({name: feeds[name] for name in self.entry.feeds})["logits"]
        self.cached = list(tokens)
        return int(logits[0, -1].argmax())

    def answer(self, question: str, most_tokens: int) -> None:
        self.messages.append({"role": "user", "content": question})
        tokens = self.tokenizer.apply_chat_template(
            self.messages, add_generation_prompt=True, return_dict=True
        )["input_ids"]
        start, streamer = len(tokens), transformers.TextStreamer(self.tokenizer)
        for _ in range(most_tokens):
            token = self.likeliest_after(tokens)
            if token == self.tokenizer.eos_token_id:
                break
            tokens.append(token)
            streamer.put(np.array([token]))
        streamer.end()
        reply = self.tokenizer.decode(tokens[start:])
        self.messages.append({"role": "assistant", "content": reply})


def model_file(model: str, name: str | None) -> Path:
    if Path(model).is_dir():
        return Path(model, name or "model.onnx")
    name = name or "onnx/model.onnx"
    # Large weights lie in a second file, whose name begins as the model's does.
    return Path(huggingface_hub.snapshot_download(model, allow_patterns=f"{name}*"), name)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a folder, or a name on Hugging Face")
    parser.add_argument("--file", help="the ONNX file within it")
    parser.add_argument("--connect", help="a task of the cluster to split the model over")
    parser.add_argument("--hardware", help="what dtf-run --calibrate wrote for that cluster")
    parser.add_argument("--most-tokens", type=int, default=256, help="of one answer")
    flags = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(flags.model)
    with dtf.Session(flags.connect) as session:
        entry = session.load(
            model_file(flags.model, flags.file),
            carry="present.*=past_key_values.*",
            auto_place="latency",
            hardware=flags.hardware,
            on_diagnostic=lambda remark: print(remark.message, file=sys.stderr),
        )
        conversation = Conversation(entry, tokenizer)
        print("Ready. End with Ctrl-D.", file=sys.stderr)
        for line in sys.stdin:
            conversation.answer(line.strip(), flags.most_tokens)


if __name__ == "__main__":
    try:
        main()
    except (dtf.Error, OSError) as error:
        sys.exit(f"error: {error}")
