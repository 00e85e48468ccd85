import json
import re

import onnx.parser

import trinity_sim


def test_a_graph_with_a_vendors_operator_is_a_lower_bound_that_still_shows_its_layers():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20, "vendor": 1]>
        net (float[8, 64] a, float[64, 64] b) => (float[8, 64] d) {
            c = MatMul(a, b)
            d = vendor.Secret(c)
        }
    """)
    text = str(trinity_sim.simulate(model))
    assert "Latency   at least" in text
    assert "matmul" in text


def test_every_answer_on_metadata_bounds_its_headroom_and_its_memory(pytestconfig, tmp_path):
    model = pytestconfig.rootpath / "examples" / "classifier-metadata.toml"
    stream = {"name": "a", "model": str(model), "rate": 10, "deadline": "10 ms"}
    product = tmp_path / "product.json"
    product.write_text(json.dumps({"format_version": 1, "duration": 1, "streams": [stream]}))
    for result in (
        trinity_sim.sweep(model, {"clock": "1GHz,2GHz"}, target_fps=30, jobs=1),
        trinity_sim.plan(model, target_fps=30, jobs=1),
        trinity_sim.plan(model, maximize={"batch": "1,2"}, max_latency="2 ms", jobs=1),
        trinity_sim.scenario(product),
    ):
        assert re.search("Headroom +at most ", str(result))
        assert re.search("Memory +at least ", str(result))
