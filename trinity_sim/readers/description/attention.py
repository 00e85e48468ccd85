"""Attention over queries, keys and values that other layers have made."""

from typing import ClassVar

from trinity_sim.graph import ShapeError
from trinity_sim.graph.transformer import add_attention
from trinity_sim.readers.description.layer import Layer, Site
from trinity_sim.readers.description.values import Count


class Attention(Layer):
    arity: ClassVar[tuple[int, int | None]] = (3, 3)

    heads: Count
    kv_heads: Count | None = None
    causal: bool = False
    sliding_window: Count | None = None

    def add_to(self, site: Site) -> None:
        if self.sliding_window and not self.causal:
            raise site.refusal("only causal attention has a sliding_window. Add causal = true.")
        try:
            add_attention(
                site.builder,
                site.layer.name,
                site.layer.inputs,
                heads=self.heads,
                kv_heads=self.kv_heads or self.heads,
                causal=self.causal,
                sliding_window=self.sliding_window or 0,
                outputs=[site.layer.output],
            )
        except ShapeError as error:
            raise site.refusal(f"{error}. Give it as [batch, tokens, heads x depth].") from error
