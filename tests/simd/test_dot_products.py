"""The paths of other CPUs: their logic runs with the one instruction modelled, and they compile."""

import numba
import numpy as np
import pytest
from llvmlite import binding, ir
from numba.core import cgutils

from bowdist.codebook import nearest
from bowdist.simd import dot_products
from bowdist.simd.dot_products import INSTRUCTIONS
from bowdist.simd.vectors import shuffle

TARGETS = {
    "avx512-vnni": ("x86_64-linux-gnu", "icelake-server", "vpdpbusd"),
    "avx-vnni": ("x86_64-linux-gnu", "alderlake", "vpdpbusd"),
    "avx512": ("x86_64-linux-gnu", "skylake-avx512", "vpmaddubsw"),
    "avx2": ("x86_64-linux-gnu", "haswell", "vpmaddubsw"),
    "arm-dot": ("aarch64-linux-gnu", "neoverse-n1", "sdot"),
}


def model_instruction(builder, name, result, *operands):
    """What the processor manuals say that these instructions compute."""
    *sums, first, second = operands
    wide = ir.VectorType(ir.IntType(32), first.type.count)
    extend_first = builder.sext if "sdot" in name else builder.zext
    products = builder.mul(extend_first(first, wide), builder.sext(second, wide))
    depth = first.type.count // result.count
    for offset in range(depth):
        sums.append(shuffle(builder, products, products, list(range(offset, wide.count, depth))))
    total = sums[0]
    for term in sums[1:]:
        total = builder.add(total, term)
    if total.type == result:
        return total
    for symbol, limit in (("<", 2**15 - 1), (">", -(2**15))):
        limits = ir.Constant(total.type, [limit] * result.count)
        total = builder.select(builder.icmp_signed(symbol, total, limits), total, limits)
    return builder.trunc(total, result)


@pytest.mark.parametrize("path", INSTRUCTIONS)
def test_every_path_is_exact_with_its_instruction_modelled(path, monkeypatch, random):
    monkeypatch.setattr(dot_products, "call_llvm", model_instruction)
    monkeypatch.setattr(nearest, "kernel", numba.njit)
    monkeypatch.setattr(nearest, "_search_kernel", nearest._search_kernel.__wrapped__)
    monkeypatch.delattr(nearest, "_nearest_by_blas")
    rows = random.integers(0, 3, (300, 13), np.uint8)  # many ties
    rows[::2, :4] = 127 * random.integers(0, 2, (150, 4))  # the largest products and lengths
    centres, rows = rows[:70], rows[70:]
    distances = ((rows[:, None].astype(np.int64) - centres) ** 2).sum(axis=2)
    words, found = nearest.WordFinder(centres, path).nearest(rows)
    assert np.array_equal(words, distances.argmin(axis=1))
    assert np.array_equal(found, distances.min(axis=1))


@pytest.mark.parametrize("path", INSTRUCTIONS)
def test_every_path_compiles_to_its_instruction(path):
    triple, cpu, mnemonic = TARGETS[path]
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        machine = binding.Target.from_triple(triple).create_target_machine(cpu)
    except RuntimeError:
        pytest.skip(f"this build of LLVM has no back end for {triple}")
    register = ir.VectorType(ir.IntType(32), INSTRUCTIONS[path].register_lanes)
    module = ir.Module()
    function = cgutils.get_or_insert_function(
        module, ir.FunctionType(register, [register] * 3), "f"
    )
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(dot_products._add_in_register(builder, INSTRUCTIONS[path], *function.args))
    parsed = binding.parse_assembly(str(module))
    parsed.verify()
    assert mnemonic in machine.emit_assembly(parsed)
