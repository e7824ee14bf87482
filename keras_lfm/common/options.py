"""The values that each option of the model can take. docs/method.md gives their maths."""

KERNEL_SIZES = (3, 4, 5)
CONTEXT_UNITS = 32

RELATIONS = ("cosine", "dot", "sigmoid", "bilinear")
PAIRINGS = ("matched", "all")
PROJECTIONS = ("linear", "random")
DECODERS = ("concat", "basis")
MERGES = ("residual", "per_chunk")

CHUNKED_VARIANTS = ("partial_view", "weighted_partial_view", "self_attention", "lfm")
VARIANTS = ("traditional", "deep_linear", "independent_view", *CHUNKED_VARIANTS)
