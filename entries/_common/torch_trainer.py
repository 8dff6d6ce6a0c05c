"""The PyTorch trainer: mixed precision, the optimiser step, DDP, checkpoints and resuming."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from _common.base_trainer import BaseTrainer
from _common.torch_device import training_dtype
from _common.torch_optimizers import build_optimizer
from dawnbench.entry import Saved, Training

Model = TypeVar("Model", bound=nn.Module)
Batch = TypeVar("Batch")

WEIGHTS = "weights.pt"  # for prediction
PROGRESS = "progress.pt"  # for resuming


class Trainer(BaseTrainer[Tensor]):
    """Trains a model from the losses it is given. Build it before `run.start()`, off the clock."""

    def __init__(
        self,
        run: Training,
        model: nn.Module,
        skips_weights: bool = False,
        own_noise: bool = False,
        micro_batch_size: int = 0,
    ) -> None:
        """Wrap the model for DDP, and build its optimiser and loss scaler.

        Set `skips_weights` if a step may leave some parameters unused, as stochastic depth does.
        Set `own_noise` if each rank must draw its own random numbers, as dropout needs. Only
        `accumulate` uses `micro_batch_size`.
        """
        super().__init__(run, micro_batch_size)
        self.stream = run.rank if own_noise else 0
        self.model = model
        size = run.config.batch_size
        # `batch_size` is the global batch. `part` selects this rank's rows of it.
        self.part = slice(*(rank * size // run.world_size for rank in (run.rank, run.rank + 1)))
        self.share = (self.part.stop - self.part.start) / size
        self.forward = model
        if run.world_size > 1:
            self.forward = DistributedDataParallel(model, find_unused_parameters=skips_weights)
        self.dtype = training_dtype(run.device, run.config.mixed_precision)
        recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())
        if recurrent and run.device == "cuda" and self.dtype == torch.bfloat16:
            # PyTorch sends a bfloat16 LSTM to cuDNN only from cuDNN 9.13 on. Float16 always goes.
            self.dtype = torch.float16
        self.optimizer = build_optimizer(run, model, self.dtype)
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        # Small float16 gradients vanish unless the loss is scaled up.
        self.scaler = torch.amp.GradScaler(run.device, enabled=self.dtype == torch.float16)
        # These tensors alias the model's own, and include batch norm's running statistics.
        self.weights = {k: v for k, v in model.state_dict().items() if v.is_floating_point()}
        self.average = {k: v.clone() for k, v in self.weights.items()}

    def autocast(self) -> torch.autocast:
        """Return the mixed-precision context for the forward pass and the loss."""
        if self.dtype == torch.float32:
            return torch.autocast(self.run.device, enabled=False)
        return torch.autocast(self.run.device, self.dtype)

    def warm_up(self, loss: Tensor) -> None:
        """Backpropagate a loss on dummy data, so that kernels are tuned and loaded off the clock.

        The gradients are then dropped, and batch norm's statistics are reset.
        """
        torch.autograd.backward(loss)
        self.optimizer.zero_grad()
        for name, weight in self.weights.items():
            weight.copy_(self.average[name])

    def batches(self, examples: int, endless: Iterator[Batch]) -> Iterator[Batch]:
        """Return the `remaining` batches, each marked as one step for the profiler."""
        return self.run.steps(self.remaining(examples, endless))

    def remaining(self, examples: int, endless: Iterator[Batch]) -> Iterator[Batch]:
        """Plan the run, and cut the batches that are left out of an endless, seeded stream.

        A resumed run skips the batches that it has already trained on. If a loader prefetches, give
        it these batches and wrap the loader's output in `run.steps`.
        """
        steps = self.plan(examples)
        self._reseed()
        return islice(endless, steps.start, steps.stop)

    def update(self, loss: Tensor) -> None:
        """Take one optimiser step. `loss` is the mean over this rank's rows of the batch."""
        self._backward(loss)
        self._step(loss.detach())

    def accumulate(self, loss_of: Callable[..., Tensor], *arrays: Any) -> None:
        """Take one optimiser step, with the gradient accumulated over micro-batches.

        `arrays` hold this rank's rows of the batch. `loss_of` gets one micro-batch of each array,
        and returns its mean loss.
        """
        count, losses = len(arrays[0]), []
        for rows in self.micro_batches(count):
            with self._gradient_sync(enabled=rows.stop == count):  # one all-reduce for each step
                loss = loss_of(*(array[rows] for array in arrays))
                loss = loss * ((rows.stop - rows.start) / count)
                self._backward(loss)
            losses.append(loss.detach())
        self._step(torch.stack(losses).sum())

    def _backward(self, loss: Tensor) -> None:
        # DDP averages the ranks' gradients, so each loss is weighted by its share of the batch.
        torch.autograd.backward(self.scaler.scale(loss * (self.share * self.run.world_size)))

    def _step(self, loss: Tensor) -> None:
        config = self.run.config
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * self.rate_factor
        if config.clip_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), config.clip_norm, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

        if config.weight_average:
            share = 1 - self.average_decay
            torch._foreach_lerp_(list(self.average.values()), list(self.weights.values()), share)

        self.finish_step(loss)
        if self.step in self.due:
            self._reseed()

    def _gradient_sync(self, enabled: bool) -> AbstractContextManager[None]:
        if isinstance(self.forward, DistributedDataParallel) and not enabled:
            return self.forward.no_sync()
        return nullcontext()

    def _mean(self, losses: list[Tensor]) -> float:
        return torch.stack(losses).mean().item()

    def _save(self, folder: Path) -> None:
        state = self.model.state_dict()
        torch.save(
            state | (self.average if self.run.config.weight_average else {}), folder / WEIGHTS
        )
        parts = {"optimizer": self.optimizer.state_dict(), "scaler": self.scaler.state_dict()}
        torch.save({"model": state, "samples": self.samples, **parts}, folder / PROGRESS)

    def _resume(self, folder: Path) -> int:
        """Restore the checkpoint in `run.resume_from`, and return its count of samples."""
        average, progress = (
            torch.load(folder / name, "cpu", weights_only=True) for name in (WEIGHTS, PROGRESS)
        )
        self.model.load_state_dict(progress["model"])
        # Hyperparameters come from the current config, not from the checkpoint.
        settings = {"param_groups": self.optimizer.state_dict()["param_groups"]}
        self.optimizer.load_state_dict(progress["optimizer"] | settings)
        if progress["scaler"]:  # This is empty if the first run did not scale its loss.
            self.scaler.load_state_dict(progress["scaler"])
        for name, weight in self.average.items():
            weight.copy_(average[name])
        return int(progress["samples"])

    def _reseed(self) -> None:
        """Reseed at a checkpoint, so that a resumed run draws the same random numbers."""
        torch.manual_seed(hash((self.run.seed, self.step, self.stream)) % 2**32)


def restore(model: Model, saved: Saved) -> Model:
    """Load a checkpoint's weights into the model, and put it on the device in eval mode."""
    model.load_state_dict(torch.load(saved.folder / WEIGHTS, "cpu", weights_only=True))
    return model.to(saved.device).eval()
