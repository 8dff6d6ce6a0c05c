"""Muon. PyTorch is imported inside the tests, so collection does without it."""

import pytest

pytestmark = pytest.mark.frameworks


def test_each_step_keeps_its_singular_vectors_and_gets_singular_values_near_one():
    import torch
    from _common.muon import orthogonalised

    torch.manual_seed(0)
    shapes = [
        (8, 4, 3, 3),
        (40, 3, 3, 3),
        (8, 4, 3, 3),
    ]  # wide, tall, and one batched with the first
    steps = [
        scale * torch.randn(shape) for scale, shape in zip((1e-3, 1, 1e3), shapes, strict=True)
    ]
    for step, got in zip(steps, orthogonalised(steps, 5, torch.float32), strict=True):
        left, _, right = torch.linalg.svd(step.flatten(1), full_matrices=False)
        values = left.T @ got.flatten(1) @ right.T
        assert got.shape == step.shape
        assert torch.allclose(values, values.diag().diag(), atol=1e-3)
        assert 0.6 < values.diag().min() <= values.diag().max() < 1.25


def test_what_is_not_a_filter_moves_as_under_nesterov_at_its_own_scheduled_rate():
    import torch
    from _common.muon import Muon

    ours, theirs = (torch.ones(5, requires_grad=True) for _ in range(2))
    muon = Muon([ours], torch.float32, lr=0.02, other_lr=0.1, momentum=0.9)
    muon.param_groups[0]["lr"] = 0.01
    sgd = torch.optim.SGD([theirs], lr=0.05, momentum=0.9, nesterov=True)
    for weight, optimizer in [(ours, muon), (theirs, sgd)] * 3:
        (weight * torch.arange(5)).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    assert torch.allclose(ours, theirs)


def test_a_filter_moves_by_its_rate_whatever_the_gradients_size():
    import torch
    from _common.muon import Muon

    weight = torch.zeros(1, 2, 3, 3, requires_grad=True)
    weight.grad = torch.full_like(weight, 1e4)
    Muon([weight], torch.float32, lr=0.02, other_lr=0.1, momentum=0.9).step()
    assert (weight < 0).all()
    assert 0.6 * 0.02 < weight.norm() < 1.25 * 0.02


def test_muon_adam_goes_on_from_its_saved_state_and_leaves_narrow_weights_to_adam():
    from copy import deepcopy

    import torch
    from _common.muon import MuonAdam

    def build(weights):
        return MuonAdam(weights, torch.float32, lr=0.01, ratio=10, momentum=0.9, rounds=3)

    def step(optimizer, seed):
        for weight in optimizer.param_groups[0]["params"]:
            weight.grad = torch.randn(weight.shape, generator=torch.Generator().manual_seed(seed))
        optimizer.step()

    weights = [torch.zeros(shape, requires_grad=True) for shape in [(64, 32), (64, 8)]]
    adam = torch.optim.Adam([narrow := deepcopy(weights[1])], 0.01)
    step(unbroken := build(weights), 0)
    resumed = build(copies := deepcopy(weights))
    resumed.load_state_dict(deepcopy(unbroken.state_dict()))
    for optimizer, seed in [(unbroken, 1), (resumed, 1), (adam, 0), (adam, 1)]:
        step(optimizer, seed)
    torch.testing.assert_close(copies, weights)
    torch.testing.assert_close(weights[1], narrow)


def test_muon_adam_unscales_float16_gradients_and_drops_those_that_overflowed():
    import torch
    from _common.muon import MuonAdam

    def weights_after(factors, scaled):
        torch.manual_seed(0)
        weights = [torch.randn(shape, requires_grad=True) for shape in [(8, 4, 3, 3), (8,)]]
        optimizer = MuonAdam(weights, torch.float32, 0.01, 10, 0.7, 3, 0.1, weight_decay=0.5)
        scaler = torch.amp.GradScaler("cpu", enabled=scaled)
        for factor in factors:
            scaler.scale(factor * sum(weight.sin().sum() for weight in weights)).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        return torch.cat([weight.detach().flatten() for weight in weights])

    plain = weights_after([1, 2], scaled=False)
    assert not torch.allclose(plain, weights_after([1], scaled=False), atol=1e-3)
    torch.testing.assert_close(weights_after([torch.inf, 1, 2], scaled=True), plain)


def test_with_a_fixed_norm_each_filter_has_an_average_length_of_one():
    import torch
    from _common.muon import MuonAdam

    weight = torch.full((8, 4, 3, 3), 7.0, requires_grad=True)
    weight.grad = torch.ones_like(weight)
    MuonAdam([weight], torch.float32, 0.0, 10, 0.7, 3, fixed_norm=True).step()
    torch.testing.assert_close(weight.detach().flatten(1).norm(dim=1), torch.ones(8))
