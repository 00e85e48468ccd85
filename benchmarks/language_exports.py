"""Real ONNX exports of SmolLM2-135M and whisper-tiny, against their configurations.

Needs `pip install ".[torch]" transformers`, and the hub for the two configurations. The weights
are random. Give a folder to keep the exports in, since making them takes some minutes.
"""

import sys
import tempfile
from pathlib import Path

import torch
import transformers
from harness import report
from torch.export import Dim

import trinity_sim

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
PARTS = ("key", "value")


class LanguageStep(torch.nn.Module):
    def __init__(self, config: transformers.PreTrainedConfig) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)

    def forward(self, input_ids, attention_mask, position_ids, past):
        cache = _cache(past)
        logits = self.model(input_ids, attention_mask, position_ids, cache, use_cache=True).logits
        return logits, *_flat(cache)


class SpeechStep(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.decoder, self.head = model.model.decoder, model.proj_out

    def forward(self, input_ids, past, heard):
        cache = transformers.EncoderDecoderCache(_cache(past), _cache(heard))
        unread = heard[0].transpose(1, 2).flatten(2)  # Its projections are in the cache.
        hidden = self.decoder(input_ids, encoder_hidden_states=unread, past_key_values=cache)[0]
        return self.head(hidden), *_flat(cache.self_attention_cache)


class SpeechStart(torch.nn.Module):
    """The encoder, and the decoder on its prompt."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model, self.head = model.model, model.proj_out

    def forward(self, sound, input_ids):
        return self.head(self.model(sound, decoder_input_ids=input_ids, use_cache=False)[0][:, -1:])


def _cache(tensors: list[torch.Tensor]) -> transformers.DynamicCache:
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys[:, :, :0], values[:, :, :0], layer)
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def _flat(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def _names(prefix: str, layers: int, infix: str = "") -> list[str]:
    return [f"{prefix}.{layer}.{infix}{part}" for layer in range(layers) for part in PARTS]


def _export(module: torch.nn.Module, inputs: tuple, path: Path, **options: object) -> Path:
    if not path.exists():
        torch.onnx.export(module.eval(), inputs, path, verbose=False, **options)
    return path


def smollm(folder: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(SMOLLM)
    layers, tokens = config.num_hidden_layers, torch.ones(1, 3, dtype=torch.long)
    past = [
        torch.zeros(1, config.num_key_value_heads, 5, config.head_dim) for _ in range(2 * layers)
    ]
    free = {1: Dim.DYNAMIC}
    path = _export(
        LanguageStep(config),
        (tokens, torch.ones(1, 8, dtype=torch.long), tokens.clone(), past),
        folder / "smollm2.onnx",
        input_names=["input_ids", "attention_mask", "position_ids", *_names("past", layers)],
        output_names=["logits", *_names("present", layers)],
        dynamic_shapes=(free, free, free, [{2: Dim.DYNAMIC}] * len(past)),
    )
    exported, configured = map(trinity_sim.generate, (path, f"hf:{SMOLLM}"))
    for key in ("first_token_s", "tokens_per_s", "weight_bytes", "cache_bytes"):
        _compare(f"SmolLM2-135M, {key}", getattr(exported, key), getattr(configured, key))


def whisper(folder: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(WHISPER)
    model = transformers.AutoModelForSpeechSeq2Seq.from_config(config, dtype=torch.float32)
    layers, heads = config.decoder_layers, config.decoder_attention_heads
    past, heard = (
        [torch.zeros(1, heads, tokens, config.d_model // heads) for _ in range(2 * layers)]
        for tokens in (5, config.max_source_positions)
    )
    prompt = torch.ones(1, 4, dtype=torch.long)
    sound = torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
    start = _export(SpeechStart(model), (sound, prompt), folder / "whisper_start.onnx")
    step = _export(
        SpeechStep(model),
        (prompt, past, heard),
        folder / "whisper_step.onnx",
        input_names=["input_ids", *_names("past", layers), *_names("past", layers, "encoder.")],
        output_names=["logits", *_names("present", layers)],
        dynamic_shapes=({1: Dim.DYNAMIC}, [{2: Dim.DYNAMIC}] * len(past), [None] * len(heard)),
    )
    exported, configured = (
        trinity_sim.generate(source, prompt_tokens=4) for source in (step, f"hf:{WHISPER}")
    )
    first_token_s = trinity_sim.simulate(start).totals.latency_s
    _compare("whisper-tiny, first_token_s", first_token_s, configured.first_token_s)
    for key in ("tokens_per_s", "cache_bytes"):
        _compare(f"whisper-tiny, {key}", getattr(exported, key), getattr(configured, key))


def _compare(what: str, exported: float, configured: float) -> None:
    report(f"{what}: export / configuration", exported / configured, "0.85 to 1.15")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (whisper, smollm):
            benchmark(Path(sys.argv[1] if sys.argv[1:] else scratch))
