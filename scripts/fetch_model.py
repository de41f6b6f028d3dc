"""Download a pinned SmolLM2 Instruct model, verify it and convert it to GGUF for llama.cpp."""

import argparse
import hashlib
import json
import os
import struct
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt

Tensor = npt.NDArray[np.float32]

# Size -> revision on Hugging Face, and the SHA-256 of each file.
PINS: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("model_pins.json").read_text())
FILE_TYPES = {
    "F32": gguf.LlamaFileType.ALL_F32,
    "Q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
    "Q4_0": gguf.LlamaFileType.MOSTLY_Q4_0,
}


def download(size: str, folder: Path) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    root = f"{hub}/HuggingFaceTB/SmolLM2-{size}-Instruct/resolve/{PINS[size]['revision']}"
    for name, expected in PINS[size]["sha256"].items():
        print(f"Downloading {root}/{name}")
        digest = hashlib.sha256()
        with urllib.request.urlopen(f"{root}/{name}", timeout=300) as reply, (folder / name).open("wb") as out:
            while block := reply.read(1 << 20):
                digest.update(block)
                out.write(block)
        if digest.hexdigest() != expected:
            sys.exit(f"error: {name} has SHA-256 {digest.hexdigest()}, expected {expected}")


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Read a safetensors file of BF16 weights. BF16 is the upper half of a float32."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            file.seek(8 + header_size + start)
            halves = np.frombuffer(file.read(end - start), dtype="<u2").astype(np.uint32)
            yield name, np.left_shift(halves, 16).view(np.float32).reshape(entry["shape"])


def interleave_rope_pairs(weight: Tensor, heads: int) -> Tensor:
    """Transformers rotates dimension i with i + dim/2; llama.cpp rotates neighbours."""
    rows, columns = weight.shape
    return weight.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])


def convert(folder: Path, kind: str, target: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(FILE_TYPES[kind])
    add_architecture(writer, config)
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in read_tensors(folder / "model.safetensors"):
        weight = tensor
        if "q_proj" in name:
            weight = interleave_rope_pairs(tensor, config["num_attention_heads"])
        elif "k_proj" in name:
            weight = interleave_rope_pairs(tensor, config["num_key_value_heads"])
        stored = gguf.GGMLQuantizationType["F32" if weight.ndim == 1 else kind]
        if "embed_tokens" in name and kind == "Q4_0":
            stored = gguf.GGMLQuantizationType.Q8_0  # It is also the output layer.
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            sys.exit(f"error: unexpected tensor {name}")
        writer.add_tensor(gguf_name, gguf.quants.quantize(weight, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=PINS)
    parser.add_argument("type", choices=[*FILE_TYPES, "original"], help="original: the folder as published")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.output.parent) as scratch:
        folder = Path(scratch, "model")
        folder.mkdir()
        try:
            download(args.size, folder)
        except OSError as error:
            sys.exit(f"error: cannot download the model: {error}")
        if args.type == "original":
            folder.replace(args.output)
            return
        print(f"Converting to {args.type}")
        convert(folder, args.type, folder / "model.gguf")
        (folder / "model.gguf").replace(args.output)


if __name__ == "__main__":
    main()
