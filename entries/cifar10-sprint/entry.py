"""CIFAR-10 to 94% with as little arithmetic as we could find."""

import copy
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from _common.cuda_graphs import captured
from _common.sprint_network import Network, normalise, restore, save
from _common.torch_device import set_up_prediction, set_up_training, to_device, training_dtype
from _common.voting import Images, Logits, vote
from augment import augment
from cpu_layers import use_cpu_layers
from curriculum import Sampler, Stage, check, rates_at, stage_at
from optimiser import Optimiser
from torch import Tensor

from dawnbench.entry import Predictor, Saved, Training

Step = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

IMAGES_TO_WHITEN_BY = 2000
IMAGES_AT_ONCE = 100  # Larger prediction batches would not fit a CPU's cache.
SECONDS_BETWEEN_LOGS = 2.0  # Reading a tensor waits for the GPU, so most steps do not log.


def train(run: Training) -> None:
    config, device = run.config, run.device
    if run.world_size > 1:
        raise ValueError("cifar10-sprint trains on one device. Use gpus=1")
    check(config)
    set_up_training(run)
    model = Network(config.widths, config.depths, **config.pooling).to(device)
    if device == "cpu" and config.fourier and not config.compile:
        use_cpu_layers(model)
    steps = math.ceil(config.samples / config.batch_size)
    progress = (torch.arange(steps) + 0.5) / steps
    rates = rates_at(progress, config).to(device)
    schedule = [(done, stage_at(done, config)) for done in progress.tolist()]
    step_of = rehearsed_steps(run, model, {stage for _, stage in schedule})
    due = {math.ceil(share * steps) for share in config.checkpoints} | {steps}
    average = copy.deepcopy(model)
    averaged, latest = floats_of(average), floats_of(model)
    newest = 1 / max(1, config.averaging * steps)  # the latest step's weight in the average

    data = run.start()
    images = torch.from_numpy(np.load(data / "images.npy")).to(device)  # (N, 32, 32, 3) uint8
    labels = torch.from_numpy(np.load(data / "labels.npy")).to(device).long()  # (N,)
    model.fit_whitening(normalise(images[:IMAGES_TO_WHITEN_BY]))
    sampler = Sampler(len(labels), config, device)
    next_log = 0.0
    for step, (done, stage) in enumerate(run.steps(schedule), 1):
        chosen, mirrors = sampler.draw(done)
        doubts = step_of[stage](images[chosen], labels[chosen], mirrors, rates[step - 1])
        sampler.note(chosen, doubts)
        torch._foreach_lerp_(averaged, latest, newest)

        samples = step * config.batch_size
        if step in due or run.elapsed() > next_log:
            run.log(samples=samples, side=stage.side, doubt=doubts.mean().item())
            next_log = run.elapsed() + SECONDS_BETWEEN_LOGS
        if step in due:
            with run.checkpoint(epoch=samples / len(labels)) as folder:
                save(average, folder)


def floats_of(model: Network) -> list[Tensor]:
    """The weights and batch-norm statistics, without the counters."""
    return [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]


def rehearsed_steps(run: Training, model: Network, stages: set[Stage]) -> dict[Stage, Step]:
    """Compile and warm up a training step for each stage, then reset the model.

    On a GPU, each step is also captured as a CUDA graph.
    """
    config, device = run.config, run.device
    dtype = training_dtype(device, config.mixed_precision)
    optimiser = Optimiser(model, config, dtype)

    def forward(
        stage: Stage, images: Tensor, labels: Tensor, mirrors: Tensor
    ) -> tuple[Tensor, ...]:
        seen = augment(images, mirrors, stage.crop, stage.side, config)
        logits = model(seen.to(dtype), stage.frozen)
        # A sum, not a mean, so that float16 gradients need no scaling.
        loss = F.cross_entropy(logits, labels, reduction="sum", label_smoothing=config.smoothing)
        return loss, 1 - logits.detach().softmax(dim=1).gather(1, labels[:, None])[:, 0]

    compiled = partial(torch.compile, dynamic=False, disable=not config.compile)
    loss_of: Callable[..., tuple[Tensor, ...]] = compiled(forward)
    update = compiled(optimiser.step)

    def step(
        stage: Stage, images: Tensor, labels: Tensor, mirrors: Tensor, rates: Tensor
    ) -> Tensor:
        loss, doubts = loss_of(stage, images, labels, mirrors)
        update(torch.autograd.grad(loss, optimiser.weights, allow_unused=True), rates)
        return doubts

    made_up = (
        torch.randint(256, (config.batch_size, 32, 32, 3), dtype=torch.uint8, device=device),
        torch.randint(10, (config.batch_size,), device=device),
        torch.ones(config.batch_size, device=device),
        torch.zeros(len(model.blocks) + 1, device=device),
    )
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    steps: dict[Stage, Step] = {stage: partial(step, stage) for stage in stages}
    for stage in stages:
        if device == "cuda":
            steps[stage] = captured(steps[stage], *made_up)
        steps[stage](*made_up)
    model.fit_whitening(normalise(made_up[0]))  # a GPU loads each kernel at its first use
    sampler = Sampler(config.batch_size, config, device)
    sampler.note(sampler.draw(progress=1)[0], made_up[2])
    model.load_state_dict(before)
    torch._foreach_zero_(optimiser.velocities)
    return steps


def load(saved: Saved) -> Predictor:
    set_up_prediction(saved.config.cpu_threads)
    model = restore(saved.folder).to(saved.device)
    dtype = training_dtype(saved.device, saved.config.mixed_precision)

    @torch.inference_mode()
    def logits_of(images: Images) -> Logits:
        parts = torch.split(to_device(images, saved.device), IMAGES_AT_ONCE)
        return torch.cat([model(normalise(part).to(dtype)) for part in parts]).cpu().numpy()

    return lambda images: vote(logits_of, images, saved.config.views, saved.config.sure)
