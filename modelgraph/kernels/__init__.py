"""Compiled code over plain arrays. No numba function allocates: the caller passes in every output and scratch array."""
