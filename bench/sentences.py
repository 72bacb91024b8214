"""Real sentence embeddings: WordNet's definitions and examples through all-MiniLM-L6-v2.

The texts come from Debian's wordnet-base, or from the folder that WORDNET names. The model is
downloaded from Hugging Face. The first call takes a few minutes; the result is then cached.
"""

import os
import re
from pathlib import Path

import numpy as np

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "kmeans-ext-bench")
MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH = 128


def texts():
    found = {}
    for part in ("noun", "verb", "adj", "adv"):
        for line in (WORDNET / f"data.{part}").read_text().splitlines():
            if "|" in line and not line.startswith(" "):
                pieces = re.split(r";\s*", line.partition("|")[2])
                found |= dict.fromkeys(piece.strip(' "') for piece in pieces)
    return [text for text in found if len(text) > 3]


def embed(sentences):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    encode = tokenizer.compile().encode
    tokens = [encode(text).ids for text in sentences]
    lengths = np.array([len(one) for one in tokens])
    rows = np.empty((len(tokens), 384), np.float32)
    for length in np.unique(lengths):  # equal lengths need no padding
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, -(-len(alike) // BATCH)):
            ids = np.stack([tokens[at] for at in batch]).astype(np.int64)
            feed = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
            rows[batch] = session.run(None, feed)[0].mean(axis=1)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def load():
    path = CACHE / "sentences.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, np.random.default_rng(0).permutation(embed(texts())))
    return np.load(path)
