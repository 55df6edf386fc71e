"""Runs public models of several families beside ONNX Runtime, and chats with one.

It needs onnxruntime, optimum-onnx and timm, and downloads or exports 3 GB into $DTF_MODELS. Names of
models on the command line pick some.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, tool
from huggingface_hub import hf_hub_download
from onnx_models import assert_close, expected, normal, rng

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("DTF_MODELS", Path.home() / ".cache/dtf-models"))


def exported(name, repository, task):
    if not (FOLDER / name).exists():
        source = [f"--model={repository}", f"--task={task}"]
        subprocess.run(["optimum-cli", "export", "onnx", *source, FOLDER / name], check=True)
    return FOLDER / name


def agree(path, feeds, tolerance=1e-3):
    wanted = expected(path, feeds)
    assert_close(run(path, feeds=feeds), wanted, tolerance)
    return wanted


def speech():
    folder = exported("wav2vec2", "facebook/wav2vec2-base-960h", "automatic-speech-recognition")
    agree(folder / "model.onnx", {"input_values": normal(2, 20000)})


def encoder_decoder():
    """The merged decoder has a branch for the first token and another for the later ones."""
    folder = exported("t5", "google-t5/t5-small", "text2text-generation-with-past")
    ids = rng.integers(5, 1000, (2, 9))
    [states] = agree(
        folder / "encoder_model.onnx", {"input_ids": ids, "attention_mask": 0 * ids + 1}
    ).values()
    keys = [
        f"{n}.{side}.{kind}"
        for n in range(6)
        for side in ("decoder", "encoder")
        for kind in ("key", "value")
    ]
    feeds = {f"past_key_values.{key}": np.zeros((2, 8, 0, 64), np.float32) for key in keys}
    feeds |= {"encoder_attention_mask": 0 * ids + 1, "encoder_hidden_states": states}
    for step in range(2):
        feeds |= {"input_ids": ids[:, step, None], "use_cache_branch": np.array([step > 0])}
        results = agree(folder / "decoder_model_merged.onnx", feeds)
        feeds |= {f"past_key_values.{key}": results[f"present.{key}"] for key in keys}


def detector():
    folder = exported("detr", "facebook/detr-resnet-50", "object-detection")
    agree(folder / "model.onnx", {"pixel_values": normal(1, 3, 256, 320)})


def text_to_speech():
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    path = hf_hub_download("rhasspy/piper-voices", file, local_dir=FOLDER / "piper")
    # The first and the last scale are those of its noise.
    feeds = {"input": rng.integers(1, 60, (1, 30)), "input_lengths": np.array([30])}
    agree(path, feeds | {"scales": np.float32([0, 1, 0])})


def chat():
    folder = exported("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past")
    command = [sys.executable, ROOT / "examples/chat/chat.py", folder, "--most-tokens=24"]
    options = {
        "input": "What is the capital of France?\nAnd of Italy?\n",
        "env": os.environ | {"PYTHONPATH": str(ROOT / "python")},
    }
    alone = tool(*command, **options).stdout
    assert_mentions(alone, "Paris", "Rome")
    with Cluster(worker=2) as cluster:
        cluster.start_all()
        assert tool(*command, cluster.connect(), **options).stdout == alone


for check in (speech, encoder_decoder, detector, text_to_speech, chat):
    if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
        check()
        print(check.__name__, "is right", flush=True)
