"""Each CPU's fastest way to multiply bytes, behind two operations on vectors of int32.

A lane holds four bytes. `add_products` adds to a lane the dot product of four bytes in 0..127
with four in -127..127. `high_halves` reads the sums out, modulo 2^16, in the lanes' upper halves.
The modulus is what lets AVX2 keep two 16-bit sums in a lane, at twice the rate of 32-bit sums.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target

from bowdist.simd.vectors import call_llvm, operation, shuffle


@dataclass(frozen=True)
class Instruction:
    """One CPU instruction that multiplies bytes, and the vectors that suit it."""

    cpu_feature: str
    llvm_name: str
    register_lanes: int
    registers: int  # in one vector: as many as leave room for six such vectors of sums
    short_sums: bool = False

    @property
    def lanes(self) -> int:
        return self.register_lanes * self.registers


# Fastest first.
INSTRUCTIONS = {
    "avx512-vnni": Instruction("avx512vnni", "llvm.x86.avx512.vpdpbusd.512", 16, 4),
    "avx-vnni": Instruction("avxvnni", "llvm.x86.avx512.vpdpbusd.256", 8, 2),
    "avx512": Instruction("avx512bw", "llvm.x86.avx512.pmaddubs.w.512", 16, 4, short_sums=True),
    "avx2": Instruction("avx2", "llvm.x86.avx2.pmadd.ub.sw", 8, 2, short_sums=True),
    "arm-dot": Instruction("dotprod", "llvm.aarch64.neon.sdot.v4i32.v16i8", 4, 4),
}


@cache
def available_instructions() -> tuple[str, ...]:
    """Name the instructions of the CPU that Numba compiles for, fastest first."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    enabled = features.split(",")
    return tuple(name for name, it in INSTRUCTIONS.items() if f"+{it.cpu_feature}" in enabled)


def _add_in_register(builder: Any, instruction: Instruction, sums: Any, *factors: Any) -> Any:
    lanes = instruction.register_lanes
    as_bytes = [builder.bitcast(it, ir.VectorType(ir.IntType(8), 4 * lanes)) for it in factors]
    if not instruction.short_sums:
        return call_llvm(builder, instruction.llvm_name, sums.type, sums, *as_bytes)
    shorts = ir.VectorType(ir.IntType(16), 2 * lanes)
    pairs = call_llvm(builder, instruction.llvm_name, shorts, *as_bytes)
    return builder.bitcast(builder.add(builder.bitcast(sums, shorts), pairs), sums.type)


@operation
def add_products(_: Any, name: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None
    instruction = INSTRUCTIONS[name.literal_value]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        registers = []
        for first in range(0, instruction.lanes, instruction.register_lanes):
            lanes = list(range(first, first + instruction.register_lanes))
            operands = [shuffle(builder, vector, vector, lanes) for vector in arguments[1:]]
            registers.append(_add_in_register(builder, instruction, *operands))
        while len(registers) > 1:
            lanes = list(range(2 * registers[0].type.count))
            pairs = zip(registers[::2], registers[1::2], strict=True)
            registers = [shuffle(builder, low, high, lanes) for low, high in pairs]
        return registers[0]

    return sums(name, sums, unsigned, signed), generate


@operation
def high_halves(_: Any, name: Any, sums: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[1]
        raised = builder.shl(value, ir.Constant(value.type, [16] * sums.lanes))
        if not INSTRUCTIONS[name.literal_value].short_sums:
            return raised
        upper = builder.and_(value, ir.Constant(value.type, [-(1 << 16)] * sums.lanes))
        return builder.add(raised, upper)

    return sums(name, sums), generate
