"""PyTorch models in memory. `make test-torch` installs what these need."""

import pytest

import trinity_sim
from trinity_sim import TrinitySimError

torch = pytest.importorskip("torch")
nn = torch.nn

IMAGE = (1, 3, 16, 16)
MACS = 16 * 16 * 27 * 8 + 16 * 16 * 8 * 100


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(16 * 16 * 8, 100))

    def forward(self, image):
        self.calls += 1
        return self.head(self.features(image))


def test_a_module_is_simulated_for_inference_and_left_as_it_was(capfd):
    module = Classifier()
    module.head.eval()
    modes = [part.training for part in module.modules()]
    state = {key: value.clone() for key, value in module.state_dict().items()}

    run = trinity_sim.simulate(module, example_inputs=(torch.ones(IMAGE),))

    assert (run.model.name, run.totals.macs, run.inputs[0].shape) == ("Classifier", MACS, IMAGE)
    assert [layer.op for layer in run.layers if layer.unit == "host"] == []
    assert ([part.training for part in module.modules()], module.calls) == (modes, 0)
    assert all(torch.equal(value, module.state_dict()[key]) for key, value in state.items())
    assert capfd.readouterr() == ("", "")


def test_a_class_is_not_a_module():
    with pytest.raises(TrinitySimError, match="Give an instance"):
        trinity_sim.simulate(Classifier, example_inputs=())


def test_an_exported_program_is_resized_and_left_as_it_was():
    program = torch.export.export(Classifier().eval(), (torch.ones(IMAGE),))
    before = str(program)
    assert trinity_sim.simulate(program, batch=2).totals.macs == 2 * MACS
    assert str(program) == before
    with pytest.raises(TrinitySimError, match="Leave out example_inputs"):
        trinity_sim.simulate(program, example_inputs=(torch.ones(IMAGE),))


def test_weights_need_no_values_and_may_pass_the_size_of_an_onnx_file():
    with torch.device("meta"):
        module, keywords = nn.Linear(2**15, 2**15, bias=False), {"input": torch.ones(1, 2**15)}
    assert trinity_sim.footprint(module, example_inputs=keywords).totals.weight_bytes == 2**30


@pytest.mark.parametrize(
    ("inputs", "message"),
    [(None, "Classifier: a module has no shapes"), (torch.ones(1, 5), "cannot export it")],
)
def test_a_module_without_fitting_inputs_is_refused(inputs, message, capfd):
    module = Classifier()
    with pytest.raises(TrinitySimError, match=message):
        trinity_sim.simulate(module, example_inputs=inputs)
    assert module.training
    assert capfd.readouterr() == ("", "")
