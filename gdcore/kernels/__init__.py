"""The inner loops, compiled by numba. They allocate nothing and release the GIL."""
