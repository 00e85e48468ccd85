"""Weights, MACs and caches of every family, against transformers and PyTorch's own counter.

Needs `pip install ".[torch]" transformers`. It prints the numbers that the tests hold.
"""

import json
import sys
import warnings

import torch
import transformers
from harness import PROJECT
from torch.utils.flop_counter import FlopCounterMode

import trinity_sim

CASES = PROJECT / "tests" / "generation" / "families.json"
PROMPT_TOKENS = 24


def model_of(configuration: dict) -> torch.nn.Module:
    """With random weights, and with attention and experts written out, as the counter needs."""
    config = transformers.AutoConfig.for_model(**configuration)
    is_speech = config.model_type == "whisper"
    auto = (
        transformers.AutoModelForSpeechSeq2Seq if is_speech else transformers.AutoModelForCausalLM
    )
    return auto.from_config(
        config, attn_implementation="eager", experts_implementation="eager", dtype=torch.float32
    ).eval()


@torch.no_grad()
def counts_of(model: torch.nn.Module) -> dict[str, int]:
    config, head = model.config, model.get_output_embeddings()
    head.register_forward_pre_hook(lambda _, inputs: inputs[0][:, -1:])  # The last token's logits.
    prompt = torch.ones(1, PROMPT_TOKENS, dtype=torch.long)
    if config.model_type == "whisper":
        sound = torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
        first, prefill_macs = _counted(model, input_features=sound, decoder_input_ids=prompt)
        inputs = {
            "encoder_outputs": (first.encoder_last_hidden_state,),
            "decoder_input_ids": prompt[:, :1],
        }
    else:
        first, prefill_macs = _counted(model, input_ids=prompt)
        inputs = {"input_ids": prompt[:, :1]}
    _, decode_macs = _counted(model, past_key_values=first.past_key_values, **inputs)
    parameters = sum(weight.numel() for weight in model.parameters())
    return {"parameters": parameters, "prefill_macs": prefill_macs, "decode_macs": decode_macs}


def _counted(model: torch.nn.Module, **inputs: object) -> tuple[object, int]:
    """The angles of rotary embeddings are a table on a device, so their product is left out."""
    with FlopCounterMode(display=False) as counter:
        result = model(**inputs, use_cache=True)
    by_module = counter.get_flop_counts()
    angles = sum(sum(by_module[name].values()) for name in by_module if name.endswith("rotary_emb"))
    return result, (counter.get_total_flops() - angles) // 2


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)
    transformers.logging.set_verbosity_error()
    agree = True
    for name, case in json.loads(CASES.read_text()).items():
        theirs = counts_of(model_of(case["configuration"]))
        found = trinity_sim.generate(
            case["configuration"], prompt_tokens=PROMPT_TOKENS, new_tokens=1
        )
        ours = [found.parameters, found.prefill.macs, found.decode.macs]
        agree &= (same := ours == list(theirs.values()))
        print(f"{name:<22}{json.dumps(theirs)}  {'equal' if same else f'ours: {ours}'}")
    sys.exit(not agree)


if __name__ == "__main__":
    main()
