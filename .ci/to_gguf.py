"""Converts a SmolLM2 checkpoint to a GGUF file for llama.cpp, without PyTorch.

Usage: to_gguf.py CHECKPOINT_FOLDER OUTPUT
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def read_json(path: Path) -> Json:
    document: Json = json.loads(path.read_bytes())
    return document


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Reads a safetensors file: the length of a JSON header, the header, then the data it indexes."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header: Json = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}, and only BF16 is supported")
            start, end = entry["data_offsets"]
            file.seek(8 + header_size + start)
            data = file.read(end - start)
            if len(data) != end - start:
                raise ValueError(f"{path} is cut short, at {name}")
            # NumPy has no bfloat16, which is the upper half of a float32.
            bits = np.frombuffer(data, "<u2").astype(np.uint32) << 16
            yield name, bits.view(np.float32).reshape(entry["shape"])


def pair_rotary_rows(weights: Tensor, head_size: int) -> Tensor:
    """Transformers rotates row i of a head with row i + head_size / 2. llama.cpp rotates neighbours."""
    heads = weights.reshape(-1, head_size, weights.shape[1])
    paired = np.empty_like(heads)
    paired[:, 0::2] = heads[:, : head_size // 2]
    paired[:, 1::2] = heads[:, head_size // 2 :]
    return paired.reshape(weights.shape)


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError("only Llama models without RoPE scaling are supported")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json, settings: Json) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_unk_token_id(ids[settings["unk_token"]])
    # The template itself opens with that token.
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def add_weights(writer: gguf.GGUFWriter, path: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    # conda-forge's llama.cpp is built without AVX, and reads a prompt faster with float32 than with F16 or Q8_0.
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    for source, weights in read_tensors(path):
        name = names.get_name(source, try_suffixes=[".weight"])
        if name is None:
            raise ValueError(f"GGUF has no name for the tensor {source}")
        if name.endswith((".attn_q.weight", ".attn_k.weight")):
            weights = pair_rotary_rows(weights, head_size)
        writer.add_tensor(name, weights)


def convert(checkpoint: Path, output: Path) -> None:
    config = read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, read_json(checkpoint / "tokenizer.json"), read_json(checkpoint / "tokenizer_config.json"))
    add_weights(writer, checkpoint / "model.safetensors", config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit("usage: to_gguf.py CHECKPOINT_FOLDER OUTPUT")
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]))
    except KeyError as error:
        sys.exit(f"to_gguf.py: the checkpoint lacks {error}")
    except (OSError, ValueError, struct.error) as error:
        sys.exit(f"to_gguf.py: {error}")


if __name__ == "__main__":
    main()
