"""Reads ONNX models. Shapes come from our own rules, so no annotations or weights are needed."""

from trinity_sim.readers.onnx.reader import read_onnx

__all__ = ["read_onnx"]
