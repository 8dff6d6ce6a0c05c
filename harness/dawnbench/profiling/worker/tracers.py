"""The frameworks' own profilers behind one interface. Events are in Chrome's trace format."""

import gc
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dawnbench.profiling.worker import xplane

DATA, STEP = "dawnbench: data", "dawnbench: step"
Events = Iterable[dict[str, Any]]


def choose(device: str, wrapper: str | None) -> "Tracer":
    """A GPU allows one profiler at a time, so under nsys or dlprof the framework's stays off."""
    if "torch" in sys.modules:
        return (_Torch if wrapper else _TorchProfiler)(device, wrapper)
    if "tensorflow" in sys.modules:
        return (_TensorFlow if wrapper else _TensorFlowProfiler)(device, wrapper)
    return Tracer(device, wrapper)


class Tracer:
    """The tracer without a framework. It records steps and waits for data, but no operations."""

    slows_steps = False

    def __init__(self, device: str, wrapper: str | None) -> None:
        self.on_gpu, self.wrapper = device == "cuda", wrapper
        self.torch: Any = sys.modules.get("torch")
        self.tf: Any = sys.modules.get("tensorflow")
        self._spans: list[dict[str, Any]] = []
        self._nvtx: Any = None
        with suppress(ImportError):
            self._nvtx = import_module("nvtx") if self.on_gpu else None

    @property
    def steps_at_once(self) -> int:
        """A profiler keeps its events in memory, so they are collected after this many steps."""
        if not self.slows_steps:
            return 1000
        return 20 if self.on_gpu else 1

    def begin(self) -> None:
        """Start tracing, until `collect`."""

    def synchronize(self) -> None:
        """Wait for the GPU's queue."""

    def peak_gpu_bytes(self) -> int | None:
        return None

    def nvtx_range(self, name: str) -> AbstractContextManager[Any]:
        return self._nvtx.annotate(name) if self._nvtx else nullcontext()

    def annotation(self, name: str) -> Any:
        return nullcontext()

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        with self.nvtx_range(name), self.annotation(name):
            began = time.perf_counter() * 1e6
            yield
            times = {"ts": began, "dur": time.perf_counter() * 1e6 - began}
        self._spans.append({"ph": "X", "name": name, "pid": 0, "tid": 0, **times})

    def collect(self) -> Events:
        """Stop tracing, and return the events since `begin`."""
        spans, self._spans = self._spans, []
        return spans


class _Torch(Tracer):
    def begin(self) -> None:
        self._stack = ExitStack()
        if self.wrapper == "dlprof":
            with suppress(ImportError):
                import_module("nvidia_dlprof_pytorch_nvtx").init()
        if self.on_gpu:  # a range for each operation
            self._stack.enter_context(self.torch.autograd.profiler.emit_nvtx(record_shapes=True))

    def synchronize(self) -> None:
        if self.on_gpu:
            self.torch.cuda.synchronize()

    def peak_gpu_bytes(self) -> int | None:
        return int(self.torch.cuda.max_memory_allocated()) if self.on_gpu else None

    def nvtx_range(self, name: str) -> Any:
        return self.torch.cuda.nvtx.range(name) if self.on_gpu else nullcontext()

    def collect(self) -> Events:
        self._stack.close()
        return super().collect()


class _TorchProfiler(_Torch):
    """On a CPU, the profiler's small records land between the tensors on the heap. The allocator
    then cannot reuse a freed tensor's room, so each step takes new pages and pays for their faults.
    So on a CPU this traces one step at a time, and omits shapes, which are most of the records.
    """

    slows_steps = True

    def begin(self) -> None:
        kinds = self.torch.profiler.ProfilerActivity
        traced = [kinds.CPU, kinds.CUDA] if self.on_gpu else [kinds.CPU]
        self._profile = self.torch.profiler.profile(activities=traced, record_shapes=self.on_gpu)
        self._profile.start()

    def annotation(self, name: str) -> Any:
        return self.torch.profiler.record_function(name)

    def collect(self) -> Events:
        self._profile.stop()
        with TemporaryDirectory() as folder:
            path = Path(folder, "trace.json")
            self._profile.export_chrome_trace(str(path))
            del self._profile
            gc.collect()  # PyTorch's profile object is in a reference cycle, and holds the events
            events: Events = json.loads(path.read_text("utf-8", "replace"))["traceEvents"]
        return events


class _TensorFlow(Tracer):
    def synchronize(self) -> None:
        if self.on_gpu:
            self.tf.test.experimental.sync_devices()

    def peak_gpu_bytes(self) -> int | None:
        gpus = self.tf.config.list_logical_devices("GPU") if self.on_gpu else []
        peaks = (self.tf.config.experimental.get_memory_info(gpu.name)["peak"] for gpu in gpus)
        return max(map(int, peaks), default=None)


class _TensorFlowProfiler(_TensorFlow):
    slows_steps = True

    def begin(self) -> None:
        self._folder = TemporaryDirectory()
        self._began = time.perf_counter() * 1e6
        self.tf.profiler.experimental.start(self._folder.name)

    def annotation(self, name: str) -> Any:
        return self.tf.profiler.experimental.Trace(name)

    def collect(self) -> Events:
        self.tf.profiler.experimental.stop()
        schema = import_module("tensorflow.tsl.profiler.protobuf.xplane_pb2")
        with self._folder as folder:
            (recorded,) = Path(folder).rglob("*.xplane.pb")
            return xplane.events(schema.XSpace.FromString(recorded.read_bytes()), self._began)
