"""From a graph to a Program. docs/walkthrough.md follows one layer through it."""

from trinity_sim.compiler.compile import Compilation, compile_graph

__all__ = ["Compilation", "compile_graph"]
