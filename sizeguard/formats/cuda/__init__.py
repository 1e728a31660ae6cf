"""CUDA fat binaries, which lie in the data of an image of any format. Nothing here imports numpy.

NVIDIA does not publish the layout. The tests hold this reading of it against cuobjdump.
"""
