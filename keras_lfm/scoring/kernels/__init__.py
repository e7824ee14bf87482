"""The scorer's compiled code, each kernel beside the class that lays out its arrays.

Kernels check no index. Rows are padded to whole vectors, and the padding holds zeros.
"""
