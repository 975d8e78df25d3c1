"""A machine instruction that numba does not offer."""

from typing import Any

from numba.extending import intrinsic


def _population_count(context: Any, word: Any) -> Any:
    return word(word), lambda _, builder, signature, arguments: builder.ctpop(arguments[0])


count_bits: Any = intrinsic(_population_count)
