"""Which operations could run on Tensor Cores and which kernels do. Both go by name."""

import re

_PRODUCT = re.compile(
    r"^aten::(_scaled_|_int_|add|badd|addb|b)?mm$|^aten::(matmul|linear)$|MatMul|^Einsum$|^(dot|matmul)$"
)
_OTHER = re.compile(
    r"^aten::(?!.*depthwise)\w*(convolution|conv\dd|conv_transpose|rnn|lstm|gru|attention)"
    r"|(?<!Depthwise)Conv\dD|CudnnRNN|^convolution$|gemm|cudnn-conv|cublas"
)
# Matrix instructions by their family or their tile's shape, as cuBLAS, cuDNN and CUTLASS name them.
_KERNEL = re.compile(r"[hiwgx]mma|[hsi](884|1688|8816)|16816|16832|tensor_?op|nvjet|flash_|fmha")
_ON_PLAIN_CORES = re.compile(r"ffma|simt")


def eligible(operation: str) -> bool:
    return bool(_PRODUCT.search(operation) or _OTHER.search(operation))


def misaligned(operation: str, shapes: list[list[int]]) -> bool:
    """Whether it is a matrix product with a size that 16-bit Tensor Core kernels must pad."""
    sizes = (size for shape in shapes if len(shape) >= 2 for size in shape[-2:])
    return bool(_PRODUCT.search(operation)) and any(size % 8 for size in sizes)


def used_by(kernel: str) -> bool:
    return bool(_KERNEL.search(kernel.lower())) and not _ON_PLAIN_CORES.search(kernel.lower())
