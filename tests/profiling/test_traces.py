"""Traces written out here, with figures that can be added up on paper. Times are microseconds."""

import pytest

from dawnbench.profiling import advice, command, tensor_cores, traces
from dawnbench.profiling.model import Profile, Rank, StepTime
from dawnbench.profiling.worker import xplane
from dawnbench.results.schema import EntryRecord, GpuRecord, System

HALF_GEMM = "ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_stages_32x5_nn"


def event(name, ts, dur, cat="cpu_op", tid=1, **args):
    return {"name": name, "cat": cat, "ts": ts, "dur": dur, "tid": tid, "args": args}


def piece(*events):
    window = [event("dawnbench: data", 1000, 2000, ""), event("dawnbench: step", 3000, 8000, "")]
    return [traces.Event.model_validate(each) for each in (*events, *window)]


def break_down(*events, step_ms=10):
    return traces.break_down([piece(*events)], step_ms)


def test_an_operations_time_leaves_out_what_it_calls_and_what_is_outside_the_steps():
    found = break_down(
        event("aten::before", 0, 900),
        event("aten::decode", 1000, 1900),
        event("aten::linear", 3000, 4000),
        event("aten::addmm", 3500, 3000),
        event("aten::relu", 5000, 4000, tid=2),
    )
    assert [(o.name, o.host_ms, o.share) for o in found.operations] == [
        ("aten::relu", 4, 0.5),
        ("aten::addmm", 3, 0.375),
        ("aten::linear", 1, 0.125),
    ]
    assert found.outside_operations_share == 0.25
    assert dict(found.tensor_cores) == {
        "eligible": 0.5,
        "float32": None,
        "misaligned": None,
        "used": None,
    }


@pytest.fixture
def on_a_gpu():
    return break_down(
        event("aten::mm", 3000, 10, **{"External id": 1}),
        event("aten::cudnn_convolution", 3100, 10, **{"External id": 2}),
        event("<script>", 3200, 5000, **{"External id": 3}),
        event(HALF_GEMM, 3050, 1000, "kernel", **{"External id": 1}),
        event("implicit_convolve_sgemm", 4050, 3000, "kernel", **{"External id": 2}),
        event("<img src=x>", 7050, 1000, "kernel", **{"External id": 3}),
        event("dawnbench: step", 3050, 5000, "gpu_user_annotation"),
    )


def test_on_a_gpu_an_operation_ranks_by_its_kernels(on_a_gpu):
    rows = [(o.name, o.gpu_ms, o.tensor_core_used) for o in on_a_gpu.operations]
    assert rows == [
        ("aten::cudnn_convolution", 3, False),
        ("<script>", 1, False),
        ("aten::mm", 1, True),
    ]
    assert (on_a_gpu.tensor_cores.eligible, on_a_gpu.tensor_cores.used) == (0.8, 0.2)
    assert (on_a_gpu.gpu_busy_share, on_a_gpu.kernels_per_step) == (0.5, 3)


def test_pieces_add_up_and_each_kernel_goes_by_its_own_launchers_inputs():
    def product(kind, size, time):
        inputs = {"External id": 1, "Input type": [kind], "Input Dims": [[8, size]]}
        kernel = event(HALF_GEMM, 4000, time, "kernel", **{"External id": 1})
        return piece(event("aten::mm", 3000, 10, **inputs), kernel)

    found = traces.break_down([product("float", 16, 1000), product("c10::Half", 10, 3000)], 10)
    assert [(o.name, o.calls, o.gpu_ms) for o in found.operations] == [("aten::mm", 2, 2)]
    assert (found.tensor_cores.float32, found.tensor_cores.misaligned) == (0.25, 0.75)
    assert (found.gpu_busy_share, found.kernels_per_step) == (0.2, 1)


def test_the_gpus_busy_share_is_of_a_step_that_tracing_has_not_slowed():
    assert break_down(event("relu", 4000, 3000, "kernel"), step_ms=4).gpu_busy_share == 0.75


def test_kernels_that_no_operation_launched_are_not_taken_for_one():
    found = break_down(event(HALF_GEMM, 3000, 1000, "kernel"), event("relu", 4000, 3000, "kernel"))
    assert [operation.name for operation in found.operations] == ["relu", HALF_GEMM]
    assert (found.tensor_cores.eligible, found.tensor_cores.used) == (0.25, 0.25)


def test_advice_follows_the_numbers_and_the_page_escapes_names(on_a_gpu):
    rank = Rank(
        rank=0,
        first_step=1,
        steps=[StepTime(data_ms=2, body_ms=8)],
        **dict.fromkeys(("mean_step_ms", "median_step_ms", "slowest_step_ms"), 10),
        data_wait_share=0.2,
        peak_memory_bytes=1,
        peak_gpu_memory_bytes=25,
        breakdown=on_a_gpu,
        trace="trace.json.gz",
    )
    system = System(gpus=[GpuRecord(name="A100", memory_bytes=100)])
    said = " ".join(advice.advise(rank, system))
    for part in ("20% of the time", "takes 60%", "idles for 50%", "80% of the GPU's", "fill 25%"):
        assert part in said
    on_a_gpu.gpu_busy_share = 0.99
    assert "data" not in " ".join(advice.advise(rank, system))

    about = {
        "task": "digits",
        "smoke": False,
        "hardware": "A100",
        "entry": EntryRecord(name="mine"),
    }
    profile = Profile(
        profiler="framework", ranks=[rank], wrapper_output=None, system=system, **about
    )
    html = command.page(profile)
    assert ("&lt;script&gt;" in html, "&lt;img" in html, HALF_GEMM in html) == (True, True, True)
    assert "<script" not in html
    assert "<img" not in html


@pytest.mark.parametrize(
    ("kernel", "used"),
    [
        ("volta_fp16_s884gemm_fp16_128x128_ldg8_f2f_nn", True),
        ("sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_cublas", True),
        ("cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4", True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize64x64x8_stage3_ffma_aligna4", False),
        ("ampere_sgemm_128x64_nn", False),
        ("vectorized_elementwise_kernel", False),
    ],
)
def test_a_kernels_name_tells_whether_it_uses_tensor_cores(kernel, used):
    assert tensor_cores.used_by(kernel) == used


def test_only_products_and_convolutions_are_eligible():
    able = ["aten::bmm", "aten::convolution_backward", "Conv2DBackpropFilter", "BatchMatMulV2"]
    others = ["aten::gamma", "aten::upsample_bilinear2d", "convert", "DepthwiseConv2dNative"]
    assert list(filter(tensor_cores.eligible, able + others)) == able


@pytest.mark.frameworks
def test_tensorflows_kernels_are_given_to_their_operations():
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    stats = [{"metadata_id": 1, "ref_value": 3}, {"metadata_id": 2, "str_value": "regs:32"}]
    kernel = {"metadata_id": 1, "offset_ps": 10**9, "duration_ps": 2 * 10**9, "stats": stats}
    names = {1: "tf_op", 2: "kernel_details", 3: "model/dense/MatMul:MatMul"}
    plane = {
        "name": "/device:GPU:0",
        "lines": [{"name": "Stream #7(Compute)", "timestamp_ns": 3 * 10**6, "events": [kernel]}],
        "event_metadata": {1: {"name": HALF_GEMM}},
        "stat_metadata": {key: {"name": name} for key, name in names.items()},
    }
    (operation,) = break_down(*xplane.events(XSpace(planes=[plane]))).operations
    assert (operation.name, operation.gpu_ms, operation.tensor_core_used) == ("MatMul", 2, True)
