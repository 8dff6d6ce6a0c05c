"""A GPU simulated on PyTorch's `meta` device, whose tensors have shapes but no values.

Inside `MetaGpu`, code that asks for "cuda" gets `meta`, so an entry takes its GPU branches with
its full-size recipe in seconds. The simulation raises on a tensor left on the CPU, lists what would
make the host wait for the GPU, and counts memory. It runs no CUDA kernel and checks no number.
"""

import weakref
from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten

# CUDA's autocast lists, cut down to the functions that the entries call.
IN_16_BITS = {"conv2d", "linear", "matmul", "__matmul__", "lstm"}
IN_FLOAT32 = {"softmax", "log_softmax", "cross_entropy", "sum", "logsumexp"}
# These have no meta kernel. Each changes only the values of its arguments.
IN_PLACE = {"_fused_sgd_", "_amp_foreach_non_finite_check_and_unscale_", "_amp_update_scale_"}


class LeftOnTheCpu(AssertionError):
    pass


class MetaGpu(ExitStack):
    def __init__(self, capability):
        super().__init__()
        self.capability = capability
        self.autocast_dtype = None
        self.waits = []  # the operations at which the host would have waited for the GPU
        self.operations = set()
        self.lstm_dtypes = set()
        self.graphs = 0
        self.saved_bytes = 0  # the most that one forward pass saved for its backward pass
        self.peak_bytes = 0  # the most that all tensors held at once
        self._live, self._saved = {}, {}

    def __enter__(self):
        super().__enter__()
        replaced = {
            "torch.autocast": self._autocast,
            "torch._C._is_any_autocast_enabled": lambda: self.autocast_dtype is not None,
            "torch.cuda.get_device_capability": lambda: self.capability,
            "torch.cuda.graph": self._capture,
            "torch.cuda.amp.common.amp_definitely_not_available": lambda: False,
            "torch.optim.optimizer._get_fused_kernels_supported_devices": lambda: ["meta"],
            "torch.utils._foreach_utils._get_foreach_kernels_supported_devices": lambda: ["meta"],
            "_common.cuda_graphs._side_stream": mock.MagicMock(),
        }
        for name in ("set_device", "stream", "current_stream", "CUDAGraph"):
            replaced[f"torch.cuda.{name}"] = mock.MagicMock()
        for target, new in replaced.items():
            self.enter_context(mock.patch(target, new))
        self.enter_context(torch.autograd.graph.saved_tensors_hooks(self._save, lambda x: x))
        self.enter_context(_Functions(self))
        self.enter_context(_Kernels(self))
        return self

    @contextmanager
    def _autocast(self, device, dtype=None, enabled=True):
        with mock.patch.object(self, "autocast_dtype", dtype if enabled else None):
            yield

    @contextmanager
    def _capture(self, *_):
        before = len(self.waits)
        yield
        assert self.waits[before:] == [], "a CUDA graph cannot capture a wait for the GPU"
        self.graphs += 1

    def _save(self, tensor):
        if tensor.is_meta and not isinstance(tensor, torch.nn.Parameter):
            storage = tensor.untyped_storage()
            self._saved[id(storage)] = storage.nbytes()
            self.saved_bytes = max(self.saved_bytes, sum(self._saved.values()))
        return tensor.detach()

    def allocated(self, tensor):
        storage = tensor.untyped_storage()
        if (key := id(storage)) not in self._live:
            self._live[key] = storage.nbytes()
            self.peak_bytes = max(self.peak_bytes, sum(self._live.values()))
            weakref.finalize(storage, self._free, key)

    def _free(self, key):
        del self._live[key]
        self._saved.pop(key, None)


class _Functions(TorchFunctionMode):
    """Replaces "cuda" with `meta` in PyTorch's Python functions, and applies autocast."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        args, kwargs = tree_map(_to_meta, (args, kwargs or {}))
        if name == "pin_memory":
            return args[0]
        if name in ("tensor", "as_tensor") and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        if name == "tolist":
            return args[0].cpu().tolist()
        if name == "lstm":  # PyTorch chooses cuDNN by the input's type, before autocast applies.
            self.gpu.lstm_dtypes.add(args[0].dtype)
            function = _lstm_in_one_step
        if self.gpu.autocast_dtype and name in IN_16_BITS | IN_FLOAT32:
            dtype = self.gpu.autocast_dtype if name in IN_16_BITS else torch.float32
            args = tree_map_only(
                Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, args
            )
        return function(*args, **kwargs)


def _to_meta(value):
    is_cuda = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "meta" if is_cuda else value


def _lstm_in_one_step(x, state, weights, *options):
    """Run all time steps as one LSTM cell. This saves the same tensors as the far slower loop."""
    of_input, of_hidden, input_bias, hidden_bias = weights
    previous = x.new_zeros(*x.shape[:2], of_hidden.shape[1])
    gates = F.linear(x, of_input, input_bias) + F.linear(previous, of_hidden, hidden_bias)
    write, forget, candidate, read = gates.chunk(4, dim=2)
    cell = forget.sigmoid() * previous.clone() + write.sigmoid() * candidate.tanh()
    return read.sigmoid() * cell.tanh(), *state


class _Kernels(TorchDispatchMode):
    """Sees every operator of the forward pass, the backward pass and the optimiser."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operator.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        on_gpu = any(tensor.is_meta for tensor in tensors)
        if name == "_to_copy" and kwargs.get("device", args[0].device) != args[0].device:
            if on_gpu or not kwargs.get("non_blocking"):
                self.gpu.waits.append(f"a copy to the {'CPU' if on_gpu else 'GPU'}")
            if on_gpu:
                return torch.ones(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype))
        elif on_gpu:
            self.gpu.operations.add(name)
            if name == "_local_scalar_dense":
                self.gpu.waits.append("reading a value")
                return torch.zeros((), dtype=args[0].dtype).item()
            if name == "index" and any(i is not None and i.dtype == torch.bool for i in args[1]):
                self.gpu.waits.append("indexing with a mask")
                return args[0].clone()
            if any(tensor.is_cpu and tensor.ndim for tensor in tensors):
                if name not in ("copy_", "index", "index_put_"):  # CUDA copies these arguments.
                    raise LeftOnTheCpu(f"{name} got tensors on both the CPU and the GPU")
                self.gpu.waits.append(f"{name} with a CPU tensor")
            if name in IN_PLACE:
                return args[0] if operator._schema.returns else None
        result = operator(*args, **kwargs)
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor) and leaf.is_meta:
                self.gpu.allocated(leaf)
        return result
