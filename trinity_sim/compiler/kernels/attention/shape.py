"""Attention as sizes, and the work and the bytes of one block of its scores."""

from typing import NamedTuple

from trinity_sim.graph.rules.transformer import Band, Part
from trinity_sim.work import PARTIAL_SUM_BYTES, Count, Unit, Work, ceil_div, larger, smaller


class Block(NamedTuple):
    """Scores that are made at once: of one tiling, or as columns of many."""

    sets: Count
    queries: Count
    keys: Count


class Operand(NamedTuple):
    """A tensor, by the axes of the scores that it varies along."""

    role: str  # queries, keys, values, mask, scores or result.
    item_bytes: float  # For one position on each of those axes, padding included.
    line_bytes: int = 0  # From one token to the next in DRAM. 0: a block is one run.
    is_constant: bool = False
    axes: tuple[bool, bool, bool] = (True, True, True)  # As in Block.

    def size_bytes(self, block: Block) -> Count:
        size_bytes: Count = self.item_bytes
        for extent, varies in zip(block, self.axes, strict=True):
            size_bytes = size_bytes * (extent if varies else 1)
        return -(-size_bytes // 1)

    def run_bytes(self, block: Block) -> Count:
        """Tokens lie one after another only where a block takes the whole of their lines."""
        size_bytes = self.size_bytes(block)
        if not self.line_bytes:
            return size_bytes
        tokens = block.queries if self.axes[1] else block.keys
        token_bytes = ceil_div(size_bytes, tokens)
        is_whole = token_bytes >= self.line_bytes
        return smaller(size_bytes, larger(token_bytes, tokens * self.line_bytes * is_whole))


class AttentionShape(NamedTuple):
    unit: Unit
    softmax_unit: Unit
    part: Part
    operands: tuple[Operand, ...]  # Inputs, then the one output.
    sets: int  # Heads of the keys, over the whole batch.
    heads_per_set: int  # Of the queries. Their rows pass through the array together.
    bands: tuple[Band, ...]
    depth: int
    value_depth: int
    softmax_steps: int
    bits: int
    key_bits: int
    value_bits: int

    @property
    def most_keys(self) -> int:
        return max(band.keys for band in self.bands)

    def scoring(self, block: Block) -> Work:
        return self._product(block, self.depth, block.keys, self.key_bits)

    def softmax(self, block: Block) -> Work:
        rows = block.sets * self.heads_per_set * block.queries
        return Work("vector", rows, block.keys, taps=self.softmax_steps, input_bits=self.bits)

    def weighing(self, block: Block, sum_trips: Count) -> Work:
        work = self._product(block, block.keys, self.value_depth, self.value_bits)
        return work._replace(partial_sum_trips=sum_trips)

    def score_bytes(self, block: Block) -> Count:
        return ceil_div(self.softmax(block).results * self.bits, 8)

    def sum_bytes(self, block: Block) -> Count:
        """Of results that wait for further blocks of keys."""
        waiting = (block.keys < self.most_keys) * (self.part != "scores")
        return self.weighing(block, 0).results * PARTIAL_SUM_BYTES * waiting

    def _product(self, block: Block, depth: Count, width: Count, weight_bits: int) -> Work:
        return Work(
            "conv",
            self.heads_per_set * block.queries,
            width,
            depth,
            weight_sets=block.sets,
            input_bits=self.bits,
            weight_bits=weight_bits,
        )
