"""Weights, MACs and caches, against PyTorch's. benchmarks/language_counts.py makes the numbers."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from trinity_sim.experiments.generation.timing import count_parameters
from trinity_sim.experiments.generation.workload import GenerationSpec, LanguageModel
from trinity_sim.readers import model_bytes
from trinity_sim.readers.language.decoder import cache_ports
from trinity_sim.readers.language.families import FAMILIES

CASES = json.loads(Path(__file__).with_name("families.json").read_text())


def counts(source, prompt_tokens):
    model, generation = LanguageModel(*model_bytes(source)), GenerationSpec(prompt_tokens)
    prefill, decode = (
        model.prefill(generation).content,
        model.decode(generation, prompt_tokens).content,
    )
    cache = sum(
        decode.tensors[name].elements
        for name in cache_ports(model.decoder, decode.inputs, decode.outputs)
    )
    return {
        "parameters": count_parameters(prefill),
        "prefill_macs": sum(op.macs for op in prefill.ops),
        "decode_macs": sum(op.macs for op in decode.ops),
        "cache_elements_per_token": cache / (prompt_tokens + 1),
    }


@pytest.mark.parametrize("name", CASES)
def test_a_family_has_pytorchs_counts(name):
    assert counts(CASES[name]["configuration"], 24).items() >= CASES[name]["pytorch"].items()


def test_every_family_is_counted():
    layers = {name: replace(family, defaults={}) for name, family in FAMILIES.items()}
    counted = [layers[case["configuration"]["model_type"]] for case in CASES.values()]
    assert not [name for name in FAMILIES if layers[name] not in counted]


def test_real_configurations_have_the_expected_counts(reference):
    folder = reference / "language_models"
    expected = json.loads((folder / "expected.json").read_text())
    assert {name: counts(folder / f"{name}.json", 128) for name in expected} == expected
