import json

import pytest
from click.testing import CliRunner

import trinity_sim
from tests.generation.samples import TINY
from trinity_sim import TrinitySimError
from trinity_sim.cli import cli

NETWORK = """
    format_version = 1
    dims = { width = 8, depth = 1, size = 16, groups = 1 }
    inputs = [{ name = "image", shape = [1, "$size", "$size", "$width"], dtype = "uint8" }]
    [[layers]]
    op = "conv"
    out_channels = "$width"
    kernel = 3
    padding = "same"
    groups = "$groups"
    repeat = "$depth"
"""
FIXED = """
    format_version = 1
    inputs = [{ name = "x", shape = [1, 8, 8, 8], dtype = "uint8" }]
    layers = [{ op = "conv", out_channels = 8, kernel = 1 }]
"""
DECODER = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 1,
    "num_hidden_layers": 1,
    "vocab_size": 64,
    "max_position_embeddings": 300,
}


@pytest.fixture
def network(tmp_path):
    (tmp_path / "fixed.toml").write_text(FIXED)
    (tmp_path / "config.json").write_text(json.dumps(DECODER))
    (path := tmp_path / "net.toml").write_text(NETWORK)
    return path


def write_scenario(folder, dims="size = 64", deadline="5 ms", more=""):
    first = f'dims = {{ {dims} }}, deadline = "{deadline}"'
    (path := folder / "product.toml").write_text(f"""
        format_version = 1
        duration = "50 ms"
        streams = [
          {{ name = "a", model = "net.toml", rate = 50, {first} }},
          {{ name = "b", model = "fixed.toml", rate = 50 }},
          {more}
        ]
    """)
    return path


def largest(model, maximize, **options):
    return trinity_sim.plan(model, maximize=maximize, jobs=1, **options)


@pytest.mark.parametrize(
    ("options", "status", "recommended"),
    [("--max-memory 1.5MiB", 0, {"dim.width": 3}), ("--max-latency 1us", 1, None)],
)
def test_the_command_exits_with_1_unless_a_size_passes(network, options, status, recommended):
    arguments = f"--maximize dim.width=1..6 --dim size=128 {options} --jobs 2 --json -".split()
    outcome = CliRunner().invoke(cli, ["plan", str(network), *arguments])
    assert (outcome.exit_code, json.loads(outcome.stdout)["recommended"]) == (status, recommended)


def test_it_finds_a_size_above_others_that_fail(network):
    """Depths 1 and 3 are not padded, and 2 and 4 take 64 bytes for each pixel."""
    options = {"dims": {"size": 128}, "max_memory": "1.5 MiB"}
    assert not trinity_sim.footprint(
        network, dims={"size": 128, "width": 2}, max_memory="1.5MiB"
    ).passed
    result = largest(network, "dim.width=1..6", **options)
    assert result.recommended == {"dim.width": 3}
    assert [each.settings["dim.width"] for each in result.alternatives] == [4, 5, 6]
    assert all("over the budget of 1.5 MiB" in each.reason for each in result.alternatives)


@pytest.mark.parametrize("confidence", [0.3, 0.9])
@pytest.mark.parametrize("slack", [1.02, 1.6])
def test_it_equals_trying_every_value(network, confidence, slack):
    def run(size, **options):
        return trinity_sim.simulate(network, dims={"size": size}, as_designed=True, **options)

    budget = {"max_latency": slack * run(256).totals.latency_s, "confidence": confidence}
    runs = {size: run(size, **budget) for size in range(64, 449, 64)}
    best = max(size for size in runs if runs[size].passed)
    result = largest(network, {"dim.size": "64..448:64"}, **budget)
    assert best < 448
    assert (result.passed, result.recommended) == (True, {"dim.size": best})
    assert result.verdict.pass_probability == pytest.approx(runs[best].pass_probability)
    lost = {each.settings["dim.size"]: each.standing for each in result.alternatives}
    assert lost == {size: runs[size].standing for size in runs if size > best}


def test_values_and_shapes_may_come_in_any_order(network):
    shapes = "1x16x16x8,1x512x512x8,1x8x64x8,1x32x8x8"
    result = largest(network, {"shape.image": shapes}, max_memory="1 MiB")
    assert result.recommended == {"shape.image": (1, 8, 64, 8)}


def test_a_size_that_the_model_cannot_take_loses_with_its_reason(network):
    result = largest(network, "dim.width=6..10", dims={"groups": 4}, max_memory="1 MiB")
    assert result.recommended == {"dim.width": 8}
    assert all("groups" in each.reason for each in result.alternatives)
    assert "cannot run" in str(result)


def test_the_top_of_the_range_is_said_to_be_so(network):
    result = largest(network, "batch=1..3", max_memory="1 MiB")
    assert (result.recommended, len(result.alternatives)) == ({"batch": 3}, 0)
    assert "top of the range" in " ".join(str(result).split())


def test_where_none_passes_it_gives_the_closest(network):
    result = largest(network, "dim.depth=1..3", target_fps=1e7)
    data = json.loads(json.dumps(result.to_dict()))
    assert (data["passed"], data["recommended"]) == (False, None)
    assert data["verdict"]["settings"] == {"dim.depth": 1}
    assert [each["settings"]["dim.depth"] for each in data["alternatives"]] == [2, 3]
    assert "under the target" in data["failures"][0]
    assert "The closest is dim.depth=1" in result.to_html()


def test_where_the_chip_runs_none_it_says_why(network):
    network.write_text(NETWORK + "tile = { height = 64 }")
    chip = {"overrides": {"dla.buffer": "16 KiB"}}
    result = largest(network, "dim.size=64,128", target_fps=1, **chip)
    assert (result.passed, result.verdict) == (False, None)
    assert "does not fit" in " ".join(str(result).split())


def test_the_longest_context(network):
    decoder = network.parent / "config.json"
    tokens = {"new_tokens": 2, "check_ranges": False}
    budget = trinity_sim.generate(decoder, prompt_tokens=128, **tokens).dram_footprint_bytes
    result = largest(decoder, "prompt_tokens=64..320:64", max_memory=budget, **tokens)
    assert result.recommended == {"prompt_tokens": 128}


def test_a_budget_for_the_first_token_has_the_range_of_the_first_token(network):
    """So the top of its 80% range is met with a probability of 90%."""
    decoder = network.parent / "config.json"
    generation = trinity_sim.generate(decoder, prompt_tokens=256, new_tokens=2, as_designed=True)
    budget = {"max_latency": generation.first_token_range_s.high, "new_tokens": 2}
    for speed in (None, 1):
        result = largest(decoder, "prompt_tokens=256", target_tokens=speed, **budget)
        assert result.pass_probability == pytest.approx(0.9, abs=1e-4)


def test_in_a_scenario_a_dim_sizes_the_streams_that_have_it(network):
    def passes(depth):
        path = write_scenario(network.parent, f"size = 64, depth = {depth}", deadline)
        return trinity_sim.scenario(path, as_designed=True).passed

    alone = trinity_sim.simulate(network, dims={"size": 64, "depth": 64}, check_ranges=False)
    deadline = f"{alone.totals.latency_s} s"
    best = max(filter(passes, (4, 16, 128)))
    assert best < 128
    path = write_scenario(network.parent, deadline=deadline)
    for key in ("dim.depth", "streams.a.dim.depth"):
        assert largest(path, {key: "4,16,128"}).recommended == {key: best}


def test_a_scenarios_shapes_tokens_and_batches(network):
    generation = (
        '{ name = "c", model = "config.json", rate = 9, prompt_tokens = 8, new_tokens = 2 },'
    )
    path = write_scenario(network.parent, dims="", deadline="15 ms", more=generation)
    options = {"overrides": {"dram.pool": "16 MiB"}, "check_ranges": False}
    for key, values, best in [
        ("shape.x", "1x16x16x8,1x512x512x8", (1, 16, 16, 8)),
        ("prompt_tokens", "16,32", 32),
        ("streams.b.batch", "2,8192", 2),
    ]:
        assert largest(path, {key: values}, **options).recommended == {key: best}
    with pytest.raises(TrinitySimError, match=r"no stream has dim\.height"):
        largest(path, "dim.height=1..2")


def test_a_second_search_takes_every_size_from_the_store(network, tmp_path):
    seen = []
    options = {"target_fps": 1e7, "store": tmp_path / "store", "progress": seen.append}
    first = largest(network, "dim.depth=1..5", **options)
    assert seen[-1] == ("sizes", 5, 5, 0)
    assert largest(network, "dim.depth=1..5", **options).to_dict() == first.to_dict()
    assert seen[-1] == ("sizes", 5, 5, 5)


@pytest.mark.parametrize(
    ("maximize", "options", "message"),
    [
        ("dim.width=64..8", {}, r"--maximize dim\.width: .* runs backwards"),
        ("dim.width=8..64:0", {}, "never advances"),
        ("dim.width", {}, "has no values"),
        ("dim.widht=8..16", {}, 'Did you mean "width"'),
        ("dla.rows=8..16", {}, "dla.rows is not a size"),
        ("precision=int8,int16", {}, "precision is not a size"),
        ({"batch": "1,2", "dim.width": "1,2"}, {}, "takes one size"),
        ("dim.width=8,16", {"dims": {"width": 8}}, "both given and varied"),
        ("dim.width=8,16", {"max_area": "3 mm2"}, "takes the chip as it is given"),
        (None, {"max_latency": "3 ms"}, "go with --maximize"),
        ("dim.width=8,16", {"target_fps": None}, "needs a demand"),
    ],
)
def test_refusals(network, maximize, options, message):
    with pytest.raises(TrinitySimError, match=message):
        largest(network, maximize, **{"target_fps": 30, **options})


def test_a_first_tokens_range_from_the_store_still_gives_its_cases_to_measure(tmp_path):
    asked = {"maximize": {"prompt_tokens": [8]}, "max_latency": "1 s", "new_tokens": 1, "jobs": 1}
    fresh, stored = (trinity_sim.plan(TINY, store=tmp_path, **asked).uncertainty for _ in range(2))
    assert stored.measurements_csv == fresh.measurements_csv
