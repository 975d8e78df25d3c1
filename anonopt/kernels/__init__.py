"""How kernels are compiled. This is the only place for numba's internals."""
