"""Small models and scenario files, written to a test's folder."""

import json

import trinity_sim


def network(shape, *layers):
    named = [{"name": f"layer{index}", **layer} for index, layer in enumerate(layers)]
    return {
        "format_version": 1,
        "inputs": [{"name": "Image", "shape": shape, "dtype": "uint8"}],
        "layers": named,
        "outputs": [{"name": named[-1]["name"]}],
    }


def conv(kernel, channels=64):
    return {"op": "conv", "out_channels": channels, "kernel": kernel, "padding": "same"}


MODELS = {
    "tiny": network([1, 8, 8, 64], conv(1)),
    "compute": network([1, 48, 48, 64], conv(7)),
    "bandwidth": network([1, 1, 1, 2048], conv(1, 1024)),
    "striped": network([1, 160, 160, 64], conv(3), conv(3), conv(3)),
    "layered": network([1, 14, 14, 256], *[conv(3, 256)] * 4),
    "hosted": network([1, 32, 32, 64], conv(1), {"op": "sin"}, conv(1)),
    "metadata": {
        "format_version": 1,
        "macs": 1_000_000,
        "inputs": [{"name": "image", "shape": [1, 8, 8, 3], "dtype": "uint8"}],
        "outputs": [{"name": "scores", "shape": [1, 1, 1, 10], "dtype": "uint8"}],
    },
}


class Product:
    def __init__(self, folder):
        self.folder = folder
        for name, model in MODELS.items():
            (folder / name).write_text(json.dumps(model, indent=1))

    def alone(self, model, **options):
        return trinity_sim.simulate(self.folder / model, **options)

    def alone_s(self, model):
        return self.alone(model, check_ranges=False).totals.latency_s

    def write(self, *streams, **keys):
        """Streams are named a, b, c and so on."""
        named = [{"name": chr(ord("a") + i), **stream} for i, stream in enumerate(streams)]
        document = {"format_version": 1, "duration": 1, **keys, "streams": named}
        path = self.folder / "product.json"
        path.write_text(json.dumps({k: v for k, v in document.items() if v is not None}))
        return path

    def run(self, *streams, overrides=None, exact=False, check_ranges=False, **keys):
        options = {"overrides": overrides, "exact": exact, "check_ranges": check_ranges}
        return trinity_sim.scenario(self.write(*streams, **keys), **options)


def once(model, **keys):
    """A stream of one request in the default duration."""
    return {"model": model, "rate": 1, **keys}


def latencies(result):
    return [stream.latency_s.max for stream in result.streams]
