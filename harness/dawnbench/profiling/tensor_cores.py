"""Telling from their names which operations could use Tensor Cores, and which kernels do."""

import re
from typing import Any

_PRODUCT = re.compile(
    r"^aten::(_scaled_|_int_|add|badd|addb|b)?mm$|^aten::(matmul|linear)$|MatMul|^Einsum$|^(dot|matmul)$"
)
_OTHER = re.compile(
    r"^aten::(?!.*depthwise)\w*(convolution|conv\dd|conv_transpose|rnn|lstm|gru|attention)"
    r"|(?<!Depthwise)Conv\dD|CudnnRNN|^convolution$|gemm|cudnn-conv|cublas"
)
# cuBLAS, cuDNN and CUTLASS put the matrix instruction's family or tile shape in a kernel's name.
_KERNEL = re.compile(r"[hiwgx]mma|[hsi](884|1688|8816)|16816|16832|tensor_?op|nvjet|flash_|fmha")
_ON_PLAIN_CORES = re.compile(r"ffma|simt")


def eligible(operation: str) -> bool:
    return bool(_PRODUCT.search(operation) or _OTHER.search(operation))


def misaligned(operation: str, inputs: list[Any]) -> bool:
    """Whether it is a matrix product with a size that 16-bit Tensor Core kernels must pad."""
    matrices = (dims[-2:] for dims in inputs if isinstance(dims, list) and len(dims) >= 2)
    # An input that is a list of tensors has nested lists for its sizes.
    sizes = (size for matrix in matrices for size in matrix if isinstance(size, int))
    return bool(_PRODUCT.search(operation)) and any(size % 8 for size in sizes)


def used_by(kernel: str) -> bool:
    return bool(_KERNEL.search(kernel.lower())) and not _ON_PLAIN_CORES.search(kernel.lower())
