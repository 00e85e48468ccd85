"""Language models that are small enough to count by hand."""

TINY = {
    "model_type": "llama",
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "tie_word_embeddings": True,
}
MATRIX_WEIGHTS = 512 * 128 + 2 * (2 * 128 * 128 + 2 * 128 * 64 + 3 * 128 * 256)
NORM_WEIGHTS = 5 * 128
CACHE_PER_TOKEN = 2 * 2 * 64  # Layers, keys and values, one head.
