"""PyTorch modules as models: they are reproduced, in logits and gradients, or refused."""

import collections
import random
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from torch import nn
from torch.nn import functional

import modules
import rap
import toys
from command import starts_python
from zoo import Normalised

X = toys.as_input(toys.pictures(3, 16, 16))
LABELS = [0, 1, 2]
Output = collections.namedtuple("Output", ["features", "logits"])
GENERATORS = random.Random(0), np.random.default_rng(0), torch.Generator()


class Net(nn.Module):
    def __init__(self, before=lambda x: x, after=lambda logits, features: logits, channels=3):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.head = nn.Conv2d(channels, 8, 3, padding=1), nn.Linear(8, 5)
        self.before, self.after, self.gain = before, after, 1.0

    def forward(self, x):
        features = self.conv(self.before(x) * self.gain).relu().mean((2, 3))
        return self.after(self.head(features), features)


def assert_reproduces(classifier, function, images=X):
    x = images.clone().requires_grad_()
    theirs = function(x)
    weights = torch.eye(theirs.shape[1])[: len(x)]
    theirs.backward(weights)
    logits, gradient = classifier.gradient(images, weights)
    assert logits.shape == theirs.shape and gradient.shape == x.shape
    assert (logits - theirs).norm() < 1e-4 * theirs.norm()
    assert (gradient - x.grad).norm() < 1e-3 * x.grad.norm()


@pytest.mark.parametrize(
    "after",
    [
        lambda z, f: z.softmax(1),
        lambda z, f: z.log_softmax(-1).double().view(-1, 5, 1, 1),
        lambda z, f: {"features": f, "logits": z, "loss": None},
        lambda z, f: Output(f, z.softmax(1)),
        lambda z, f: (f.sum(), z),
    ],
    ids=["softmax", "log_softmax", "dict", "namedtuple", "tuple"],
)
def test_the_logits_are_found(after):
    assert_reproduces(rap.Classifier(Net(after=after)), Net())


def test_the_callers_inference_mode_and_autocast_do_not_reach_the_export():
    net = Net()
    with torch.inference_mode(), torch.autocast("cpu"):
        model = rap.Model.from_torch(net, 16)
    assert_reproduces(rap.Classifier(model), Net())


class Backwards(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * x

    @staticmethod
    def backward(context, gradient):
        return gradient


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x.flip(1) if self.calls % 40 == 0 else x


def hooked():
    net = Net()
    net.head.register_full_backward_hook(lambda _, inputs, outputs: (0.9 * inputs[0],))
    return net


def rarely(draw):
    return Net(lambda x: x / 2 if draw() < 1e-9 else x)


REFUSED = {
    "straight through": (Net(lambda x: x + (x * x - x).detach()), "gradient"),
    "rounding": (Net(lambda x: x + (x.round() - x).detach()), "gradient"),
    "custom backward": (Net(Backwards.apply), "gradient"),
    "backward hook": (hooked(), "gradient"),
    "no_grad": (Net(torch.no_grad()(lambda x: 2 * x)), "gradient"),
    "random": (rarely(random.random), "random"),
    "numpy": (rarely(np.random.rand), "random"),
    "torch": (rarely(lambda: torch.rand(())), "random"),
    "own Random": (rarely(GENERATORS[0].random), "random"),
    "own numpy generator": (rarely(GENERATORS[1].random), "random"),
    "new numpy generator": (rarely(lambda: np.random.default_rng().random()), "random"),
    "own torch generator": (rarely(lambda: torch.rand((), generator=GENERATORS[2])), "random"),
    "faint noise": (Net(lambda x: x + 1e-7 * torch.randn_like(x)), "random"),
    "dropout": (Net(lambda x: functional.dropout(x, 1e-6)), "random"),
    "a counter": (Net(Counting()), "change from call to call"),
    "branch": (Net(lambda x: x / 255 if x.max() > 2 else x), "branch"),
    "branch in numpy": (Net(lambda x: -x if x.detach().numpy().min() > 2 else x), "branch"),
    "the batch's mean": (Net(lambda x: x - x.mean(0)), "each image of a batch alone"),
    "two candidates": (Net(after=lambda z, f: (f, z)), "2 tensors that could be its logits"),
    "probabilities": (Net(after=lambda z, f: z.softmax(1) + (-z).softmax(1)), "probabilities"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_an_export_would_change_is_refused(name, tmp_path):
    module, cause = REFUSED[name]
    with pytest.raises(rap.InputError, match=cause):
        rap.Model.from_torch(module, 8, path=tmp_path / "wrong.onnx")
    assert not list(tmp_path.iterdir())


def test_assertions_and_branches_on_constants_or_shapes_are_no_obstacle():
    def before(x):
        assert x.min() > -5
        return functional.adaptive_avg_pool2d(x, 7) if x.shape[-1] > 7 and torch.ones(1) else x

    assert_reproduces(rap.Classifier(Net(before)), Net(before))


@pytest.mark.parametrize(
    "layer",
    [nn.Mish(), nn.LocalResponseNorm(2, 0.5), torchvision.transforms.Resize((9, 23))],
    ids=lambda layer: type(layer).__name__,
)
def test_layers_that_the_exporter_needs_help_with(layer):
    assert_reproduces(rap.Classifier(Net(layer)), Net(layer))


def test_a_victim_needs_no_gradient():
    module = REFUSED["straight through"][0]
    scores = rap.score(X, LABELS, clean=X * 0.99, victims=module, label_check=False)
    logits = module(X).detach()
    others = logits.scatter(1, torch.tensor(LABELS)[:, None], -torch.inf).amax(1)
    assert np.allclose(scores.verdicts.margin, logits.diagonal() - others, atol=1e-5)


def test_a_module_is_exported_for_each_size_and_a_model_keeps_its_own():
    net = Net(lambda x: x[..., : int(x.shape[-1]) // 2])
    classifier, large = rap.Classifier(net), toys.as_input(toys.pictures(3, 21, 30))
    assert_reproduces(classifier, net)
    assert_reproduces(classifier, net, large)
    assert_reproduces(
        rap.Classifier(rap.Model.from_torch(net, (12, 18))),
        lambda x: net(functional.interpolate(x, (12, 18), mode="bilinear", antialias=True)),
        large,
    )


@pytest.mark.parametrize("protocol", rap._commands.PROTOCOL_SIZES)
def test_a_module_is_exported_at_a_protocols_size(protocol):
    options = {"method": "i", "iterations": 1, "protocol": protocol, "label_check": False}
    config = rap.attack(X[:1], [0], [1], surrogate=Net(), **options).config
    assert config["surrogates"][0]["resized_to"] == config["data"]["height"] != 16


def test_under_di_a_module_sees_the_canvas_as_it_does_in_pytorch():
    twin, data = toys.toy(), toys.images(3)
    settings = {"method": "di", "iterations": 2, "di.probability": 1, "precision": "fp32"}
    built_in, exported = (
        toys.attack_on([model], data, settings)(data) for model in (twin.rap, twin.torch)
    )
    assert np.mean(built_in == exported) > 0.99


def test_a_canvas_at_which_the_export_differs_is_resized_back():
    net = Net(before=lambda x: x * int(x.shape[-1]) / 16)  # the export holds this factor
    canvas = toys.as_input(toys.pictures(2, 17, 17))
    ours = rap.Classifier(rap.Model.from_torch(net, 16)).logits(canvas)
    resized = functional.interpolate(canvas, 16, mode="bilinear", antialias=True)
    assert torch.allclose(ours, net(resized), atol=1e-5)


@starts_python
def test_the_first_module_of_a_process_is_not_taken_for_random():
    script = "import torch, rap; nn = torch.nn; net = nn.Sequential(nn.Flatten(), nn.Linear(48, 3))"
    script += "; print(rap.Model.from_torch(net, 4).classes)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"3\n"


def test_a_final_sigmoid_is_left_out():
    assert_reproduces(rap.Classifier(Net(after=lambda logits, _: logits.sigmoid())), Net())


def test_a_timm_model_that_normalises_itself_is_not_normalised_again():
    net = timm.create_model("test_resnet").eval()
    net.register_forward_pre_hook(lambda _, inputs: (inputs[0] - 0.5) / 0.25)
    with pytest.raises(rap.InputError, match="may normalise its input itself"):
        rap.Classifier(net).logits(X)
    assert_reproduces(rap.Classifier(rap.Model.from_torch(net, 16, mean=[0], std=[1])), net)


def test_plain_objects_class_attributes_and_closures_are_followed():
    class Settings:
        scale = 1.0

    offset = torch.zeros(1)

    class Scaled(Net):
        power = 1.0

        def forward(self, x):
            return super().forward(x) * self.settings.scale * self.power

    net = Scaled(before=lambda x: x + offset)
    net.settings = Settings()
    classifier = rap.Classifier(net)
    for owner, name in ((net.settings, "scale"), (Scaled, "power"), (None, None)):
        classifier.logits(X)
        setattr(owner, name, 2.0) if owner else offset.add_(0.5)
        assert_reproduces(classifier, net)


def test_a_timm_model_brings_its_normalisation_unless_one_is_given():
    net = timm.create_model("test_resnet", pretrained_cfg_overlay={"mean": (0.1, 0.2, 0.3)}).eval()
    mean, std = (torch.tensor(net.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    assert_reproduces(rap.Classifier(nn.DataParallel(net)), lambda x: net((x - mean) / std))
    plain = rap.Model.from_torch(net, 16, mean=(0, 0, 0), std=(1, 1, 1))
    assert_reproduces(rap.Classifier(plain), net)


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("tf_mobilenetv3_small_minimal_100", {}, 75),
        ("test_nfnet", {}, 45),
        ("test_vit", {}, 45),
        ("edgenext_xx_small", {}, 64),
    ],
)
def test_timms_models_at_another_size(name, options, size):
    """tools/bench/modules.py runs thirty families."""
    errors = modules.compare(modules.create(name, **options), size)
    assert errors.are_rounding() and errors.resized == (name == "test_vit")


@pytest.mark.parametrize("library", [timm.create_model, torchvision.models.get_model])
def test_a_built_in_architectures_weights_are_the_same_model_as_a_module(library, tmp_path):
    net = library("resnet18", num_classes=10).eval()
    folder = toys.save_model(tmp_path / "m", "resnet18", Normalised(net, toys.MEAN, toys.STD))
    twin = rap.Model.from_torch(net, 16, mean=toys.MEAN, std=toys.STD)
    run = rap.attack(X, LABELS, surrogate=twin, method="fgsm", label_check=False)
    other = rap.attack(X, LABELS, surrogate=folder, method="fgsm", label_check=False)
    assert len({r.config["surrogates"][0]["identity"] for r in (run, other)}) == 1

    # This pooling is the built-in one at 16 pixels, and at 40 it is not.
    pooling = nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten())
    setattr(net, "avgpool" if hasattr(net, "avgpool") else "global_pool", pooling)
    model = rap.Model.from_torch(net, 16, mean=[0], std=[1])
    large = toys.as_input(toys.pictures(2, 40, 40))
    small = functional.interpolate(large, 16, mode="bilinear", antialias=True)
    assert torch.allclose(rap.Classifier(model).logits(large), net(small), atol=1e-4)


def test_rounding_in_a_deep_relu_network_is_told_from_a_slightly_altered_gradient():
    """Flipped ReLUs move its gradient by more than the hook does."""
    net = modules.create("resnet34", channels=(32,) * 4, layers=(12,) * 4)
    net.layer1.register_full_backward_hook(lambda *_: None)
    assert modules.compare(net, 96).are_rounding()
    net.layer2.register_full_backward_hook(lambda _, inputs, outputs: (0.99 * inputs[0],))
    with pytest.raises(rap.InputError, match="gradient"):
        rap.Model.from_torch(net, 96)


def retrain(net):
    net.head.weight.data.neg_()


def replace_layer(net):
    net.conv = nn.Conv2d(3, 8, 1)


def add_hook(net):
    net.conv.register_forward_hook(lambda _, inputs, output: -output)


@pytest.mark.parametrize(
    "change", [retrain, replace_layer, add_hook, lambda net: setattr(net, "gain", -1.0)]
)
def test_attacks_and_classifiers_follow_their_module(change):
    net = Net()
    attack, classifier = rap.Attack(net, method="fgsm"), rap.Classifier(net)
    attack(X, LABELS)
    assert_reproduces(classifier, net)
    change(net)
    assert_reproduces(classifier, net)
    x = X.clone().requires_grad_()
    functional.cross_entropy(net(x), torch.tensor(LABELS)).backward()
    stepped = (X + 16 / 255 * x.grad.sign()).clamp(0, 1)
    assert ((attack(X, LABELS) - stepped).abs() < 1e-6).float().mean() > 0.99


def test_an_unchanged_module_is_exported_once(monkeypatch):
    net, exports, export = Net(), [], torch.onnx.export
    monkeypatch.setattr(torch.onnx, "export", lambda *a, **k: exports.append(export(*a, **k)))
    classifier = rap.Classifier(net)
    classifier.logits(X)
    net.eval()(X).sum().backward()
    classifier.logits(X)
    assert len(exports) == 1


@pytest.mark.parametrize("method", ["mi", "sia"])
def test_one_channel_goes_in_and_what_comes_back_is_what_was_scored(method):
    net, grey = Net(channels=1), X[:, :1]
    assert_reproduces(rap.Classifier(net), net, grey)
    options = {"method": method, "iterations": 2, "eps": 8 / 255}
    run = rap.attack(grey, LABELS, surrogate=net, victims=net, label_check=False, **options)
    assert run.adversarial.shape == grey.shape and torch.equal(run.clean, grey)
    assert 0 < (run.adversarial - grey).abs().max() < 8.01 / 255
    assert torch.equal(run.adversarial, rap.Attack(net, **options)(grey, LABELS))
    logits = net(run.adversarial).detach()
    others = logits.scatter(1, torch.tensor(LABELS)[:, None], -torch.inf).amax(1)
    assert np.allclose(run.verdicts.margin, logits.diagonal() - others, atol=1e-6)
    stored = Image.fromarray(rap.load(run.path).adversarial[0]).convert("L")
    assert np.array_equal(stored, (255 * run.adversarial[0, 0]).round())


def test_colours_that_only_a_victim_would_see_are_refused():
    options = {"method": "sia", "iterations": 3, "label_check": False}
    with pytest.raises(rap.InputError, match="made colours"):
        rap.attack(X[:, :1], LABELS, surrogate=Net(channels=1), victims=Net(), **options)


def test_one_channel_is_not_attacked_through_three():
    with pytest.raises(rap.InputError, match="one channel"):
        rap.Attack(Net(), method="fgsm")(X[:, :1], LABELS)
    with pytest.raises(rap.InputError, match="one channel"):
        rap.attack(X[:, :1], LABELS, surrogate=Net(), method="fgsm")
