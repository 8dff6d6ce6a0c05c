"""A training step in PyTorch: mixed precision, the optimiser, the weight average, checkpoints."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

from _common.schedules import average_decay, checkpoint_steps, rate_factor
from _common.torch_device import training_dtype
from dawnbench.entry import Config, Saved, Training

Model = TypeVar("Model", bound=nn.Module)

WEIGHTS = "weights.pt"
SECONDS_BETWEEN_LOGS = 2.0  # reading the loss waits for the GPU, so not at each step


def build_optimizer(model: nn.Module, config: Config) -> torch.optim.Optimizer:
    """`config.name` picks the algorithm; the other keys are its arguments."""
    options = {key: value for key, value in config.items() if key != "name"}
    if config.name == "sgd":
        sgd = torch.optim.SGD(model.parameters(), fused=True, **options)
        # The fused kernel wants all buffers or none, but stochastic depth skips some weights.
        for weight in model.parameters():
            sgd.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        return sgd
    if config.name == "adam":
        return torch.optim.Adam(model.parameters(), fused=True, **options)
    if config.name == "rmsprop":
        return torch.optim.RMSprop(model.parameters(), foreach=True, **options)
    raise ValueError(f"optimizer.name is '{config.name}'; use sgd, adam or rmsprop")


class Trainer:
    """Turns losses into updates, logs and checkpoints. Build it in set-up, off the clock."""

    def __init__(self, run: Training, model: nn.Module) -> None:
        self.run, self.model = run, model
        self.optimizer = build_optimizer(model, run.config.optimizer)
        self.dtype = training_dtype(run.device, run.config.mixed_precision)
        # Small float16 gradients vanish unless the loss is scaled up. Autocast may run cuDNN's
        # recurrent kernels in float16 even when it is asked for bfloat16.
        recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())
        mixed_on_gpu = run.device == "cuda" and self.dtype != torch.float32
        self.scaler = torch.amp.GradScaler(
            run.device, enabled=mixed_on_gpu and (self.dtype == torch.float16 or recurrent)
        )
        # These share their memory with the model, and include batch norm's running statistics.
        self.weights = {k: v for k, v in model.state_dict().items() if v.is_floating_point()}
        self.average = {k: v.clone() for k, v in self.weights.items()}
        self.step = self.steps = self.steps_per_epoch = 0
        self.due: set[int] = set()
        self.losses: list[Tensor] = []
        self.logged_at = 0.0

    def autocast(self) -> torch.autocast:
        """The context for the forward pass and the loss."""
        if self.dtype == torch.float32:
            return torch.autocast(self.run.device, enabled=False)
        return torch.autocast(self.run.device, self.dtype)

    def warm_up(self, loss: Tensor) -> None:
        """Have the kernels chosen and loaded on made-up data, and leave the model as it was."""
        torch.autograd.backward(loss)
        self.optimizer.zero_grad()
        for name, weight in self.weights.items():
            weight.copy_(self.average[name])

    def plan(self, examples: int) -> range:
        """The steps of the whole run, now that the size of the training split is known."""
        config = self.run.config
        if examples < config.batch_size:
            raise ValueError(f"batch_size is {config.batch_size}; lower it to {examples} or less")
        self.steps_per_epoch = examples // config.batch_size
        self.steps = math.ceil(config.epochs * self.steps_per_epoch)
        self.due = checkpoint_steps(config.checkpoints, self.steps, self.steps_per_epoch)
        return range(self.steps)

    def update(self, loss: Tensor) -> None:
        """Take one step down the gradient of `loss`; log and checkpoint when they are due."""
        config = self.run.config
        rate = config.optimizer.lr * rate_factor(config.schedule, (self.step + 0.5) / self.steps)
        for group in self.optimizer.param_groups:
            group["lr"] = rate

        torch.autograd.backward(self.scaler.scale(loss))
        if config.clip_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), config.clip_norm, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        self.step += 1

        if config.weight_average:
            share = 1 - average_decay(config.weight_average, self.step)
            torch._foreach_lerp_(list(self.average.values()), list(self.weights.values()), share)

        epoch = self.step / self.steps_per_epoch
        self.losses.append(loss.detach())
        if self.step in self.due or self.run.elapsed() > self.logged_at + SECONDS_BETWEEN_LOGS:
            mean = torch.stack(self.losses).mean().item()
            self.run.log(epoch=epoch, loss=mean, lr=rate, samples=self.step * config.batch_size)
            self.losses, self.logged_at = [], self.run.elapsed()
        if self.step in self.due:
            state = self.model.state_dict() | (self.average if config.weight_average else {})
            with self.run.checkpoint(epoch=epoch) as folder:
                torch.save(state, folder / WEIGHTS)


def restore(model: Model, saved: Saved) -> Model:
    """The model with a checkpoint's weights, on the device and ready to predict."""
    model.load_state_dict(torch.load(saved.folder / WEIGHTS, "cpu", weights_only=True))
    return model.to(saved.device).eval()
