"""Modules, tensors and loaders, with PyTorch's own forward pass as the oracle."""

import copy
from collections import namedtuple

import numpy as np
import pytest
import riskbound
import torch
from torch import nn
from torch.nn.utils import prune
from torch.utils.data import DataLoader, TensorDataset

THREAT = {"norm": "inf", "eps": 0.05}


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(1, 3, 3, bias=False), nn.BatchNorm2d(3), nn.ReLU())
        self.second = nn.Conv2d(3, 3, 3, padding=1)
        self.last = nn.Sequential(nn.Dropout(), nn.Linear(48, 3))

    def forward(self, x):
        x = self.first(x)
        return self.last((x + self.second(x).relu()).view(x.size(0), -1))


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.rand(30, 1, 6, 6)


def clean_margins(report):
    return [point["clean"]["lo"] for point in report.to_dict()["profiles"][0]["points"]]


def test_a_module_in_training_is_analysed_in_inference_and_left_unchanged(x):
    module = Residual()
    prune.l1_unstructured(module.second, "weight", 0.5)
    module(x).sum().backward()
    module.last[1].eval()

    def state():
        tensors = [*module.state_dict().values(), *(p.grad for p in module.parameters())]
        flags = [part.training for part in module.modules()]
        flags += [p.requires_grad for p in module.parameters()]
        return [tensor.tolist() for tensor in [*tensors, torch.get_rng_state()]], flags

    before = state()
    y = torch.arange(30) % 3
    report = riskbound.risk(module, x, y, **THREAT, witnesses="found.npz")
    assert state() == before

    scores = module.eval()(x).detach()
    margins = scores[range(30), y] - scores.scatter(1, y[:, None], -np.inf).amax(1)
    np.testing.assert_allclose(clean_margins(report), margins, atol=1e-5)
    found = np.load("found.npz")
    assert (found["distance"] > 0).any()
    assert (module(torch.tensor(found["x"])).argmax(1).numpy() != found["y"]).all()

    # A second export has the same digest, and a loader the same content.
    loader = DataLoader(TensorDataset(x, y), batch_size=7)
    assert riskbound.risk(module, loader, **THREAT, resume=report).to_dict()["run"]["resumed"]


def test_heads_precisions_and_several_models(x):
    plain = nn.Sequential(nn.Flatten(), nn.Linear(36, 1)).bfloat16()
    squashed = nn.Sequential(*copy.deepcopy(plain), nn.Flatten(0), nn.Sigmoid()).double()
    x, y = x.bfloat16(), torch.arange(30) % 2
    models = {"plain": plain, "<b>squashed": squashed}
    both = riskbound.report(models, TensorDataset(x, y), **THREAT, mean=0.5, std=2)
    margins = plain.float()((x.float() - 0.5) / 2).detach()[:, 0] * (2 * y - 1)
    for report in both.reports.values():
        np.testing.assert_allclose(clean_margins(report), margins, atol=1e-6)
    assert list(both.to_frame().model.unique()) == list(models)
    assert "<b>" not in both.to_html()
    both.write_json("both.json")
    assert riskbound.Comparison.read_json("both.json").to_dict() == both.to_dict()


class Packing(nn.Linear):
    def forward(self, x):
        scores = super().forward(x)
        return self.pack(-scores, scores)


@pytest.mark.parametrize(
    "pack",
    [
        lambda other, scores: {"other": other, "logits": scores},
        namedtuple("Output", "other logits"),
        lambda _, scores: (scores,),
    ],
)
def test_the_scores_are_found_among_several_results(x, pack):
    module, x = Packing(36, 3), x.flatten(1)
    module.pack, scores = pack, nn.Linear.forward(module, x).detach()
    found = clean_margins(riskbound.risk(module, x, [0] * 30, **THREAT))
    np.testing.assert_allclose(found, scores[:, 0] - scores[:, 1:].amax(1), atol=1e-6)


def test_results_without_names_are_not_guessed_at(x):
    module = Packing(36, 3)
    module.pack = lambda *both: both
    with pytest.raises(riskbound.InputError, match="a tuple .* only the class scores"):
        riskbound.risk(module, x.flatten(1), [0] * 30, **THREAT)


class Unfaithful(nn.Linear):
    def forward(self, x):
        return super().forward(x) * (1 if torch.onnx.is_in_onnx_export() else 1.01)


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


class SilentlyBranching(nn.Linear):
    def forward(self, x):
        return super().forward(-x if torch.equal(x, 2 + 0 * x) else x)


@pytest.mark.parametrize(
    "kind,cause",
    [
        (Unfaithful, "computes another function"),
        (Branching, "cannot be exported"),
        (SilentlyBranching, "cannot be exported"),
    ],
)
def test_there_is_no_claim_about_a_module_that_its_export_misrepresents(x, kind, cause):
    with pytest.raises(riskbound.InputError, match=f"<{kind.__name__}>: .*{cause}"):
        riskbound.risk(kind(36, 2), x.flatten(1), [0] * 30, **THREAT)


class Checking(nn.Sequential):
    def forward(self, x):
        assert x.shape[1] == 1
        return super().forward(x)


def test_both_exporters_give_the_same_margins(x):
    """Where the module looks at a shape, the other exporter takes over from the trace."""
    layers = [nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.PReLU(2), nn.Flatten(), nn.Linear(32, 3)]
    layers[2].weight.data = torch.tensor([-0.3, 0.2])
    plain, y = nn.Sequential(*layers), [0] * 30
    plain(x)
    scores = plain.eval()(x).detach()
    for module in (plain, Checking(*layers), torch.compile(plain)):
        found = clean_margins(riskbound.risk(module, x, y, **THREAT))
        np.testing.assert_allclose(found, scores[:, 0] - scores[:, 1:].amax(1), atol=1e-6)


@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])
def test_weights_that_a_trace_cannot_compute_are_folded_in_silence(x, norm, capfd):
    dense = getattr(nn.utils.parametrizations, norm)(nn.Linear(36, 3))
    module = nn.Sequential(nn.Flatten(), dense).eval()
    found, scores = clean_margins(riskbound.risk(module, x, [0] * 30, **THREAT)), module(x).detach()
    np.testing.assert_allclose(found, scores[:, 0] - scores[:, 1:].amax(1), atol=1e-6)
    assert capfd.readouterr() == ("", "")


def test_a_loader_that_shuffles_keeps_examples_with_their_labels(digits):
    model, x, y = digits
    loader = DataLoader(TensorDataset(torch.tensor(x), torch.tensor(y)), 16, shuffle=True)
    shuffled, straight = riskbound.risk(model, loader, **THREAT), riskbound.risk(*digits, **THREAT)
    assert sorted(clean_margins(shuffled)) == sorted(clean_margins(straight))
    with pytest.raises(riskbound.InputError, match="takes no other y"):
        riskbound.risk(model, loader, y, **THREAT)
    with pytest.raises(riskbound.InputError, match="batches are dicts"):
        riskbound.risk(model, DataLoader([{"image": x[0], "label": y[0]}]), **THREAT)
