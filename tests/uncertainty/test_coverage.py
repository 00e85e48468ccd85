"""Ranges hold about 80% of times: on simulated boards, and on other vendors' chips."""

from statistics import NormalDist

import numpy as np
import pytest

import trinity_sim
from tests.networks import conv, network
from trinity_sim.analysis.execution import execute
from trinity_sim.analysis.options import Options
from trinity_sim.hardware import load_hardware
from trinity_sim.uncertainty.draws import QUALITY, designs_at, draw_at, open_keys
from trinity_sim.uncertainty.forecast import distribution_of

pytestmark = pytest.mark.real_presets

# Networks that compile quickly, by vendor.
QUICK = {
    "ax630c": ("MobileNetv1", "SqueezeNetv11", "ResNet18"),
    "ax650n_1core": ("MobileNetv1", "VGG16"),
    "dpu_b4096": ("cf_resnet18", "cf_squeezenet", "tf_mobilenetv1", "tf_vgg16"),
    "qcs6490": ("resnet18", "squeezenet", "quicksrnet"),
    "rzv2h": ("ResNet-34",),
}


def test_a_range_holds_boards_that_it_has_not_met():
    model, hardware = network((1, 96, 96, 16), conv(32, 3), conv(64), conv(16, 3)), load_hardware()

    def time_s(design):
        return execute(model.content, design, Options()).cycles / design.clock

    bounds = distribution_of(model, hardware, Options()).range_of(time_s(hardware))
    keys = [QUALITY, *open_keys(hardware)]
    evenly = [NormalDist().inv_cdf((row + 0.5) / 80) for row in range(80)]
    scores = np.random.default_rng(5).permuted(np.tile(evenly, (len(keys), 1)), axis=1)
    boards = designs_at(hardware, dict(zip(keys, scores, strict=True)))
    times_s = np.array([time_s(hardware.with_values(draw_at(boards, row))) for row in range(80)])
    assert 0.7 <= np.mean((bounds.low <= times_s) & (times_s <= bounds.high)) <= 0.92


def test_ranges_from_a_datasheet_hold_measured_networks(reference, tmp_path):
    fleet, cases = reference / "fleet", []
    for chip, names in QUICK.items():
        header, *rows = (fleet / f"{chip}.csv").read_text().splitlines()
        rows = [r.replace("networks/", f"{fleet}/networks/") for r in rows if r.startswith(names)]
        (path := tmp_path / f"{chip}.csv").write_text("\n".join([header, *rows]))
        cases += trinity_sim.compare(path, fleet / f"{chip}.toml").cases
    low, median, high = np.array(
        [
            np.divide([r.low, c.predicted_median_s, r.high], c.measured_latency_s)
            for c in cases
            if (r := c.predicted_range_s)
        ]
    ).T
    assert np.mean((low <= 1) & (high >= 1)) >= 0.7
    assert 2.5 < np.median(high / low) < 5.5
    assert 0.75 < np.median(median) < 1.25
