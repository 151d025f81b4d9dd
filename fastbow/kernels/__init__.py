"""Numba functions over plain arrays, one stage a file. They allocate nothing: callers size them."""
