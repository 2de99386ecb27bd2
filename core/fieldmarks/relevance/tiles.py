"""The innermost loop of the packed engine: a weighted sum of rows, with the sums held in registers.

Numba keeps arrays in memory, so this one loop is spelled out with LLVM's vector types, which suit any CPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 16  # rows are whole cache lines
TILE = 96  # twelve of AVX2's sixteen registers
_VECTOR, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


# Numba's own annotations don't know that the first argument is not the caller's.
_compiled_inline: Any = intrinsic


@_compiled_inline
def add_tile(
    _: Any,
    out: Any,
    at: Any,
    values: Any,
    column: Any,
    offsets: Any,
    weights: Any,
    row: Any,
    chosen: Any,
    width: Any,
) -> Any:
    """For each set bit k of `chosen`: `out[at:] += weights[row + k] * values[offsets[k] + column:]`.

    The arrays are contiguous and taken as flat. The slices are `width` long: whole `LANES`, up to `TILE`.
    """
    signature = types.void(
        out, types.intp, values, types.intp, offsets, weights, types.intp, types.uint64, types.intp
    )

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        out, at, values, column, offsets, weights, row, chosen, width = (
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        done = builder.append_basic_block()
        switch = builder.switch(width, done)
        for size in range(LANES, TILE + 1, LANES):
            switch.add_case(size, block := builder.append_basic_block())
            builder.position_at_end(block)
            targets = _vectors(builder, builder.gep(out, [at]), size)
            totals = [cgutils.alloca_once_value(builder, builder.load(part, align=4)) for part in targets]
            with _set_bits(builder, chosen) as k:
                weight = _repeated(builder, builder.load(builder.gep(builder.gep(weights, [row]), [k])))
                source = builder.gep(builder.gep(values, [column]), [builder.load(builder.gep(offsets, [k]))])
                for total, part in zip(totals, _vectors(builder, source, size), strict=True):
                    term = builder.fmul(weight, builder.load(part, align=4), flags=["fast"])
                    builder.store(builder.fadd(builder.load(total), term, flags=["fast"]), total)
            for total, part in zip(totals, targets, strict=True):
                builder.store(builder.load(total), part, align=4)
            builder.branch(done)
        builder.position_at_end(done)

    return signature, generate


@contextmanager
def _set_bits(builder: Any, bits: Any) -> Iterator[Any]:
    """A loop over the positions of the set bits."""
    left = cgutils.alloca_once_value(builder, bits)
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    rest = builder.load(left)
    builder.cbranch(builder.icmp_unsigned("!=", rest, rest.type(0)), body, end)
    builder.position_at_end(body)
    yield builder.cttz(rest, cgutils.true_bit)
    builder.store(builder.and_(rest, builder.sub(rest, rest.type(1))), left)
    builder.branch(test)
    builder.position_at_end(end)


def _vectors(builder: Any, start: Any, size: int) -> list[Any]:
    first = builder.bitcast(start, _VECTOR.as_pointer())
    return [builder.gep(first, [_INDEX(number)]) for number in range(size // LANES)]


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))
