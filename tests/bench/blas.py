"""OpenBLAS and oneDNN as peers, called directly and writing into a result that already exists."""

import ctypes
from abc import abstractmethod
from collections.abc import Callable
from ctypes import c_char, c_double, c_float, c_int, c_int8, c_int64, c_void_p
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from tests.bench.row import Array, Row
from tests.bench.side import Side

LIBRARIES = Path("build/peers-blas/lib")


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as NumPy's own large arrays do not."""
    block = np.empty(array.nbytes + 64, np.uint8)
    copy = block[-block.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


class Product(Side):
    library_name: ClassVar[str]
    dtypes: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.library = ctypes.CDLL(str(LIBRARIES / self.library_name))

    @abstractmethod
    def bind(self, a: Array, b: Array, c: Array) -> Callable[[], object]:
        """A function that sets c to a @ b."""

    def load(self, row: Row) -> bool:
        if not row.plain_product or row.dtype not in self.dtypes:
            return False
        self.a, self.b = map(aligned, row.make_inputs().values())
        self.requantize = row.requantize
        dtype = "int32" if row.requantize else row.dtype
        self.c = aligned(np.zeros((self.a.shape[0], self.b.shape[1]), dtype))
        self.multiply = self.bind(self.a, self.b, self.c)
        return True

    def change(self, value: int) -> None:
        self.a[0, 0] = value

    def call(self) -> None:
        self.multiply()

    def fetch(self) -> list[Array]:
        return [self.requantize(self.c) if self.requantize else self.c]


class OpenBlas(Product):
    library_name = "libopenblas.so.0"
    dtypes = ("float32", "float64")
    ROW_MAJOR, NO_TRANS = 101, 111

    def bind(self, a: Array, b: Array, c: Array) -> Callable[[], object]:
        (m, k), n = a.shape, b.shape[1]
        single = a.dtype == np.float32
        gemm = self.library.cblas_sgemm if single else self.library.cblas_dgemm
        real = c_float if single else c_double
        layout = self.ROW_MAJOR, self.NO_TRANS, self.NO_TRANS
        operands = real(1), address(a), k, address(b), n, real(0), address(c), n
        return partial(gemm, *layout, m, n, k, *operands)


class OneDnnGemm(Product):
    library_name = "libdnnl.so.3"
    dtypes = ("float32",)

    def bind(self, a: Array, b: Array, c: Array) -> Callable[[], object]:
        m, k, n = map(c_int64, (*a.shape, b.shape[1]))
        operands = c_float(1), address(a), k, address(b), n, c_float(0), address(c), n
        return partial(self.library.dnnl_sgemm, c_char(b"N"), c_char(b"N"), m, n, k, *operands)


class OneDnnInt8(Product):
    library_name = "libdnnl.so.3"
    dtypes = ("int8",)

    def bind(self, a: Array, b: Array, c: Array) -> Callable[[], object]:
        m, k, n = map(c_int64, (*a.shape, b.shape[1]))
        flags = map(c_char, (b"N", b"N", b"F"))  # no transposes, and one offset for all of c
        operands = c_float(1), address(a), k, c_int8(0), address(b), n, c_int8(0)
        result = c_float(0), address(c), n, ctypes.pointer(c_int(0))
        return partial(self.library.dnnl_gemm_s8s8s32, *flags, m, n, k, *operands, *result)


class ExecArg(ctypes.Structure):
    _fields_ = (("arg", c_int), ("memory", c_void_p))


class OneDnnMatmul(Product):
    """The matmul primitive, which has other kernels than dnnl_sgemm."""

    library_name = "libdnnl.so.3"
    dtypes = ("float32",)
    CPU, IN_ORDER, F32, TAG_AB = 1, 1, 3, 3
    SOURCE_WEIGHTS_DESTINATION = 1, 33, 17

    def create(self, function: str, *args: object) -> c_void_p:
        handle = c_void_p()
        if status := self.library[f"dnnl_{function}"](ctypes.byref(handle), *args):
            raise RuntimeError(f"dnnl_{function} failed with status {status}")
        return handle

    def describe(self, matrix: Array) -> c_void_p:
        dims = (c_int64 * 12)(*matrix.shape)
        return self.create("memory_desc_create_with_tag", 2, dims, self.F32, self.TAG_AB)

    def bind(self, a: Array, b: Array, c: Array) -> Callable[[], object]:
        engine = self.create("engine_create", self.CPU, ctypes.c_size_t(0))
        stream = self.create("stream_create", engine, self.IN_ORDER)
        layouts = self.describe(a), self.describe(b), None, self.describe(c)
        plan = self.create("matmul_primitive_desc_create", engine, *layouts, None)
        matmul = self.create("primitive_create", plan)
        memories = [
            self.create("memory_create", self.describe(x), engine, address(x)) for x in (a, b, c)
        ]
        args = (ExecArg * 3)(*map(ExecArg, self.SOURCE_WEIGHTS_DESTINATION, memories))
        return partial(self.library.dnnl_primitive_execute, matmul, stream, 3, args)
