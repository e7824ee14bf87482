"""The layers of Local Featuring Modeling. Importing them lets Keras open our `.keras` files."""

from keras_lfm.layers.aspect_head import AspectHead
from keras_lfm.layers.chunk_merge import ChunkMerge
from keras_lfm.layers.chunk_relation import ChunkRelation
from keras_lfm.layers.ngram_conv import NGramConv
from keras_lfm.layers.subspace_chunk import SubspaceChunk

__all__ = ["AspectHead", "ChunkMerge", "ChunkRelation", "NGramConv", "SubspaceChunk"]
