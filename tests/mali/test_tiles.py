"""What the vendor builds on each kind of GPU, as `./dev bench mali` records it."""

import pytest

from splice.conformance.numbers.cases import kernels
from tests.benchmarks.panfrost.variants import record
from tests.support.cases import Case

KHRONOS = "cl_khr_integer_dot_product cl_khr_fp16"


@pytest.mark.parametrize(
    ("name", "has_dot_product", "dtype", "labels"),
    [
        ("Mali-G610", 1, "int8", {"i8_gemm_7x4"}),
        ("Mali-G52", 0, "int8", {"i8_gemm_7x4_kr4"}),
        (
            "Mali-G610",
            1,
            "float32",
            {
                "f32_gemm_7x4",
                "f32_f16_f32_gemm_7x4",
                "f32_f32_f16_pad",
                "f16_f16_f32_gemm_4x4_half",
            },
        ),
        ("A GPU that flushes halves", 1, "float32", {"f32_gemm_7x4", "f32_f16_f32_gemm_7x4"}),
    ],
)
def test_the_device_chooses_the_variant(name, has_dot_product, dtype, labels):
    case = Case(0)
    data = case.model(kernels.weighted(case, "FULLY_CONNECTED", dtype, (56, 32), (16, 32), 0))
    programs = record((name, "OpenCL 3.0", KHRONOS, has_dot_product), [data], with_cases=False)
    assert {program.label for program in programs} == labels
