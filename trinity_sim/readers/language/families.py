"""How each `model_type` differs from the usual transformer. A new family is one row.

The defaults are those of the transformers library, which leaves some out of the files it saves.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

ATTENTION = frozenset({"query", "key", "value", "output"})  # Projections, which may have a bias.
MLP = frozenset({"gate", "up", "down"})


@dataclass(frozen=True, slots=True)
class Family:
    defaults: Mapping[str, object]  # The optional keys that it reads, by their usual names.
    spellings: Mapping[str, str] = field(default_factory=dict)  # Its own names for usual keys.
    unmodelled: tuple[str, ...] = ()  # Keys that would change its layers, and must be off.
    biases: frozenset[str] = frozenset()
    norm: str = "rms_norm"
    gated: bool = True
    learned_positions: bool = False  # A table, in place of rotary embeddings.
    norms_heads: bool = False  # Each head of the queries and of the keys.
    norms_results: bool = False  # Of attention and of the MLP, besides their inputs.
    scales_embeddings: bool = False
    has_experts: bool = False
    hears: bool = False  # It has an encoder of spectrograms.


_USUAL = {"hidden_act": "silu", "tie_word_embeddings": False, "max_position_embeddings": None}
_GROUPED = _USUAL | {"num_key_value_heads": None, "head_dim": None}
_WINDOWED = _GROUPED | {"sliding_window": None, "layer_types": None}
_QWEN = _WINDOWED | {"sliding_window": 4096, "use_sliding_window": False}
_DENSE_QWEN = _QWEN | {"num_key_value_heads": 32, "max_window_layers": 28}
_GEMMA = _WINDOWED | {
    "hidden_act": "gelu_pytorch_tanh",
    "tie_word_embeddings": True,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "attention_bias": False,
    "sliding_window": 4096,
    "attn_logit_softcapping": None,
    "final_logit_softcapping": None,
}
_CLASSIC = _USUAL | {"hidden_act": "gelu", "tie_word_embeddings": True}

FAMILIES = {
    "llama": Family(_GROUPED | {"attention_bias": False, "mlp_bias": False}),
    "mistral": Family(_WINDOWED | {"num_key_value_heads": 8, "sliding_window": 4096}),
    "mixtral": Family(_WINDOWED | {"num_key_value_heads": 8}, has_experts=True),
    "phi3": Family(_WINDOWED),
    "qwen2": Family(_DENSE_QWEN, biases=ATTENTION - {"output"}),
    "qwen3": Family(_DENSE_QWEN | {"head_dim": 128, "attention_bias": False}, norms_heads=True),
    "qwen3_moe": Family(
        _QWEN | {"num_key_value_heads": 4, "attention_bias": False, "decoder_sparse_step": 1},
        {"intermediate_size": "moe_intermediate_size", "num_local_experts": "num_experts"},
        unmodelled=("mlp_only_layers",),
        norms_heads=True,
        has_experts=True,
    ),
    "gemma2": Family(
        _GEMMA
        | {
            "sliding_window_pattern": 2,
            "attn_logit_softcapping": 50,
            "final_logit_softcapping": 30,
        },
        {"hidden_act": "hidden_activation"},
        unmodelled=("use_bidirectional_attention",),
        norms_results=True,
        scales_embeddings=True,
    ),
    "gemma3_text": Family(
        _GEMMA | {"sliding_window_pattern": 6},
        {"hidden_act": "hidden_activation"},
        unmodelled=("use_bidirectional_attention",),
        norms_heads=True,
        norms_results=True,
        scales_embeddings=True,
    ),
    "gpt2": Family(
        _CLASSIC | {"intermediate_size": None, "max_position_embeddings": 1024},
        {
            "hidden_size": "n_embd",
            "intermediate_size": "n_inner",
            "num_hidden_layers": "n_layer",
            "num_attention_heads": "n_head",
            "max_position_embeddings": "n_positions",
            "hidden_act": "activation_function",
        },
        unmodelled=("add_cross_attention",),
        biases=ATTENTION | MLP,
        norm="layer_norm",
        gated=False,
        learned_positions=True,
    ),
    "whisper": Family(
        _CLASSIC
        | {"max_position_embeddings": 448, "max_source_positions": 1500, "num_mel_bins": 80},
        {
            "hidden_size": "d_model",
            "intermediate_size": "decoder_ffn_dim",
            "num_hidden_layers": "decoder_layers",
            "num_attention_heads": "decoder_attention_heads",
            "max_position_embeddings": "max_target_positions",
            "hidden_act": "activation_function",
        },
        biases=ATTENTION - {"key"} | MLP,
        norm="layer_norm",
        gated=False,
        learned_positions=True,
        hears=True,
    ),
}
