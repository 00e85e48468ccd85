import onnx.parser

import trinity_sim
from trinity_sim.report.text.run import run_text


def test_a_graph_with_a_vendors_operator_is_a_lower_bound_that_still_shows_its_layers():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20, "vendor": 1]>
        net (float[8, 64] a, float[64, 64] b) => (float[8, 64] d) {
            c = MatMul(a, b)
            d = vendor.Secret(c)
        }
    """)
    text = run_text(trinity_sim.simulate(model))
    assert "Latency   at least" in text
    assert "At peak" in text and "matmul" in text
