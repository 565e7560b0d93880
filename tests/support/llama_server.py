"""llama.cpp's server running SmolLM2: an OpenAI-compatible endpoint that others wrote."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import gguf
import numpy as np

from llm_hiring.models.local.architecture import read_architecture
from llm_hiring.models.local.fetch import locate
from llm_hiring.models.local.files import TOKENIZER, TOKENIZER_CONFIG, ModelFiles, read_json
from llm_hiring.models.local.weights import find_tensors

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS = 4
TOKENS_PER_SLOT = 2048
STARTUP_SECONDS = 120


def answer_grammar(labels: Iterable[str]) -> str:
    """GBNF for the request's `grammar` field that allows only `<Answer>LABEL</Answer>`."""
    choices = " | ".join(json.dumps(label, ensure_ascii=False) for label in labels)
    return f'root ::= "<Answer>" ({choices}) "</Answer>"'


@contextlib.contextmanager
def llama_server(binary: str, workdir: Path) -> Iterator[str]:
    """Yields the base URL. The GGUF file and the server's log stay in `workdir`."""
    workdir.mkdir(parents=True, exist_ok=True)
    model = workdir / "SmolLM2-135M-Instruct.gguf"
    if not model.exists():
        draft = model.with_suffix(f".{os.getpid()}.part")
        _write_gguf(locate(MODEL), draft)
        draft.replace(model)

    port = _free_port()
    log = workdir / f"llama-server-{port}.log"
    command = [binary, "--model", str(model), "--alias", MODEL, "--host", "127.0.0.1"]
    command += ["--port", str(port), "--parallel", str(SLOTS)]
    command += ["--ctx-size", str(SLOTS * TOKENS_PER_SLOT)]
    # Its threads spin while they wait for each other, which crawls when other tests hold a core.
    command += ["--threads", "1"]
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not _healthy(port):
            if server.poll() is not None or time.monotonic() > deadline:
                tail = log.read_text(errors="replace")[-2000:]
                raise RuntimeError(f"{binary} did not start. Its log ends:\n{tail}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        try:
            server.wait(10)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _healthy(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def _write_gguf(files: ModelFiles, path: Path) -> None:
    shape = read_architecture(files)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(shape.num_hidden_layers)
    writer.add_context_length(shape.max_position_embeddings)
    writer.add_embedding_length(shape.hidden_size)
    writer.add_feed_forward_length(shape.intermediate_size)
    writer.add_head_count(shape.num_attention_heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(shape.rms_norm_eps)
    writer.add_rope_dimension_count(shape.head_size)
    writer.add_rope_freq_base(shape.rope_theta)
    _add_tokenizer(writer, files)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.num_hidden_layers)
    for name, stored in sorted(find_tensors(files).items()):
        tensor = stored.read()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = _interleave(tensor, shape.head_size)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        assert renamed is not None, name
        # Left as float32: a portable build of the server widens float16 in software, slowly.
        writer.add_tensor(renamed, tensor)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _interleave(projection: np.ndarray, head_size: int) -> np.ndarray:
    """The checkpoint rotates a head's row i with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(head_size).reshape(2, -1).T.ravel()
    heads = projection.reshape(-1, head_size, projection.shape[1])
    return heads[:, order].reshape(projection.shape)


def _add_tokenizer(writer: gguf.GGUFWriter, files: ModelFiles) -> None:
    tokenizer = read_json(files.folder / TOKENIZER)
    settings = read_json(files.folder / TOKENIZER_CONFIG)
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])
