import pytest

from tests.readers.description.networks import macs
from trinity_sim.graph import Sizes
from trinity_sim.readers import builtin_models, read_model


def unet_macs():
    # Positions x width x width is the same at every level. In those units a level costs
    # 4.5 + 9 on the way down, and 2 + 18 + 9 on the way up. The first layer reads 3 channels.
    level = 256**2 * 32**2
    return level * (9 + 54 + 4 * 29) + 256**2 * 32 * (27 + 2)


def detector_macs():
    # Output side, kernel, input channels, output channels.
    backbone = [(416, 3, 3, 16)] + [(416 >> n, 3, 8 << n, 16 << n) for n in range(1, 6)]
    large = [(13, 3, 512, 1024), (13, 1, 1024, 256), (13, 3, 256, 512), (13, 1, 512, 255)]
    small = [(13, 1, 256, 128), (26, 3, 384, 256), (26, 1, 256, 255)]
    return sum((side * k) ** 2 * cin * cout for side, k, cin, cout in backbone + large + small)


def detector_v8_macs():
    """4.37 billion, where YOLOv8n is published with 8.7 GFLOPs."""

    def split(side, inputs, channels, bottlenecks):
        half = channels // 2
        joined = (2 + bottlenecks) * half
        return side**2 * ((inputs + joined) * channels + bottlenecks * 18 * half**2)

    stages = [(160, 32, 1), (80, 64, 2), (40, 128, 2), (20, 256, 1)]
    backbone = 320**2 * 27 * 16 + 20**2 * 256 * (128 + 512)
    backbone += sum(side**2 * 9 * c * c // 2 + split(side, c, c, n) for side, c, n in stages)
    merges = [(40, 384, 128), (80, 192, 64), (40, 192, 128), (20, 384, 256)]
    neck = sum(split(*merge, 1) for merge in merges) + 9 * (40**2 * 64**2 + 20**2 * 128**2)
    heads = [(80, 64), (40, 128), (20, 256)]
    return (
        backbone + neck + sum(s**2 * (9 * c * w + 10 * w * w) for s, c in heads for w in (64, 80))
    )


MACS = {
    # Those of the ONNX and TFLite exports of the same networks.
    "mobilenet-v2": 300_774_272,
    "resnet-50": 4_089_184_256,
    "fsrcnn": 8_290_252_800,
    "keyword-spotter": 2_656_768,
    # By hand.
    "mobilenet-v1": 112**2 * 27 * 32
    + sum(
        times * side**2 * cin * (9 + cout)
        for times, side, cin, cout in [
            *[(1, 112, 32, 64), (1, 56, 64, 128), (1, 56, 128, 128), (1, 28, 128, 256)],
            *[(1, 28, 256, 256), (1, 14, 256, 512), (5, 14, 512, 512), (1, 7, 512, 1024)],
            (1, 7, 1024, 1024),
        ]
    )
    + 1024 * 1000,
    # Every full 3x3 layer costs the same; three halve that, and have a shortcut of 1/18 of it.
    "resnet-18": 112**2 * 147 * 64 + 56**2 * 64**2 * (13 * 18 + 3 * 10) // 2 + 512 * 1000,
    "espcn": 540 * 960 * (25 * 64 + 9 * 64 * 32 + 9 * 32 * 4),
    "unet": unet_macs(),
    "detector": detector_macs(),
    "upscaler": 1080 * 1920 * 9 * 16 * (1 + 4 * 16 + 4),
    "detector-v8": detector_v8_macs(),
}


def test_every_model_is_listed_with_a_description():
    assert builtin_models().keys() == MACS.keys()
    assert all(10 < len(line) <= 80 for line in builtin_models().values())


@pytest.mark.parametrize("name", MACS)
def test_macs(name):
    graph = read_model(name)
    assert (graph.name, macs(graph), graph.warnings) == (name, MACS[name], ())
    assert {graph.tensors[port].dtype for port in graph.inputs + graph.outputs} == {"uint8"}


@pytest.mark.parametrize(
    ("name", "depth", "first_output"),
    [
        *[(name, 3, (2, 1000)) for name in MACS if "net-" in name],
        ("unet", 3, (2, 1080, 1921, 2)),
        ("detector", 3, (2, 34, 61, 255)),
        ("detector-v8", 3, (2, 135, 241, 144)),
        ("upscaler", 1, (2, 2160, 3842, 1)),
        ("espcn", 1, (2, 2160, 3842, 1)),
        ("fsrcnn", 1, (2, 1080, 1921, 16)),
        ("keyword-spotter", 1, (2, 12)),
    ],
)
def test_any_frame_size_works(name, depth, first_output):
    port = "features" if name == "keyword-spotter" else "image"
    graph = read_model(name, Sizes(shapes={port: (2, 1080, 1921, depth)}))
    assert graph.tensors[graph.outputs[0]].shape == first_output
