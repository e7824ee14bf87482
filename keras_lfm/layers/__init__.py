"""The layers of Local Featuring Modeling. Importing them lets Keras open our `.keras` files."""

from keras_lfm.layers import aspect_model  # noqa: F401 (registers the class of whole networks)
from keras_lfm.layers.aspect_f1 import AspectF1
from keras_lfm.layers.aspect_head import AspectHead
from keras_lfm.layers.chunk_merge import ChunkMerge
from keras_lfm.layers.chunk_relation import ChunkRelation
from keras_lfm.layers.context import Context
from keras_lfm.layers.ngram_conv import NGramConv
from keras_lfm.layers.segment_merge import SegmentMerge
from keras_lfm.layers.segments import Segments
from keras_lfm.layers.subspace_chunk import SubspaceChunk

__all__ = [
    "AspectF1",
    "AspectHead",
    "ChunkMerge",
    "ChunkRelation",
    "Context",
    "NGramConv",
    "SegmentMerge",
    "Segments",
    "SubspaceChunk",
]
