"""numba functions over plain arrays. None allocates: the caller passes in every output and scratch array."""

from modelgraph.kernels.notice import announce_compiling

announce_compiling()
