"""Reads ONNX models.

`reader` turns the protobuf into plain nodes, `patterns` replaces some groups of nodes, and `graphs`
gives each node its expansion. The expansions are in `operators`, and are written on `values`.
"""
