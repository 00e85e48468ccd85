"""Weighs draws by how well they explain measurements, and refines them where few carry weight.

This is sequential Monte Carlo with tempering. A draw is a vector of standard normal scores.
Several populations, each of which may see other cases, are moved at once, since timing many
designs costs little more than timing few.
"""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from trinity_sim.uncertainty.distribution import Vector

# From scores by population, draw and parameter, to a logarithm by population and draw.
Likelihood = Callable[[Vector], Vector]

_KEPT_SHARE = 0.6  # Of the draws, how many in effect keep weight at each step.
_MOVES = 2  # After each step.
_MOST_STEPS = 60
_POWERS = np.geomspace(1e-6, 1, 80)  # The steps to choose from.
_FRESH_SHARE = 0.25  # Of the moves, those that draw a few scores anew.


class Populations:
    def __init__(self, likelihood: Likelihood, shape: tuple[int, int, int]) -> None:
        self._likelihood, self._random = likelihood, np.random.default_rng(0)
        self.scores = self._random.standard_normal(shape)
        self._logs = likelihood(self.scores)
        self._powers = np.zeros(shape[0])  # Of the likelihood: from 0, the prior, up to 1.

    def weigh(self, power: float = 1) -> None:
        """Brings in the measurements by degrees, so that no step leaves only a few draws."""
        for left in reversed(range(_MOST_STEPS)):
            steps = self._largest_steps(power * self._logs) if left else 1
            steps = np.minimum(power * steps, power - self._powers)
            self._powers += steps
            self._resample(steps[:, None] * self._logs)
            self.move(_MOVES)
            if np.allclose(self._powers, power):
                return

    def sharpened(self, power: float) -> "Populations":
        """A copy in which each case counts so many times, so it gathers about the best fit."""
        copy = deepcopy(self)
        copy.weigh(power)
        return copy

    def reweigh(self) -> None:
        """After the likelihood has changed a little."""
        before, self._logs = self._logs, self._likelihood(self.scores)
        change = self._logs - before
        self._resample(self._largest_steps(change)[:, None] * change)

    def move(self, times: int) -> None:
        """Metropolis steps, which spread equal draws without changing what they stand for."""
        for _ in range(times):
            proposed, log_acceptance = self._proposals()
            logs = self._likelihood(proposed)
            log_acceptance += self._powers[:, None] * (logs - self._logs)
            accepted = np.log(self._random.random(logs.shape)) < log_acceptance
            self.scores[accepted], self._logs[accepted] = proposed[accepted], logs[accepted]

    def _proposals(self) -> tuple[Vector, Vector]:
        """Some scores move by the difference of two other draws, or are drawn anew."""
        random, scores = self._random, self.scores
        populations, draws, _ = scores.shape
        each = (populations, draws, 1)
        is_fresh = random.random(each) < _FRESH_SHARE
        share = np.where(is_fresh, 0.1, random.choice([0.1, 0.3, 1], each))
        priority = random.random(scores.shape)
        moves = (priority < share) | (priority == priority.min(axis=2, keepdims=True))
        apart = scores[:, random.permutation(draws)] - scores[:, random.permutation(draws)]
        reach = random.uniform(0.2, 1.7, each) / np.sqrt(moves.sum(axis=2, keepdims=True))
        jitter = random.standard_normal(scores.shape) * 10 ** random.uniform(-3, -1, each)
        fresh = random.standard_normal(scores.shape)
        proposed = np.where(
            moves, np.where(is_fresh, fresh, scores + reach * apart + jitter), scores
        )
        log_prior_ratio = (scores**2 - proposed**2).sum(axis=2) / 2
        return proposed, np.where(is_fresh[..., 0], 0, log_prior_ratio)

    def _largest_steps(self, logs: Vector) -> Vector:
        """For each population, the power of these likelihoods that leaves enough draws."""
        weights = np.exp(_POWERS[:, None, None] * (logs - logs.max(axis=1, keepdims=True)))
        kept = weights.mean(axis=2) ** 2 / (weights**2).mean(axis=2)
        steps: Vector = _POWERS[np.maximum(0, (kept >= _KEPT_SHARE).sum(axis=0) - 1)]
        return steps

    def _resample(self, log_weights: Vector) -> None:
        """Copies each draw about as often as its weight, so that all are equally likely again."""
        for population, logs in enumerate(log_weights):
            ends = np.cumsum(np.exp(logs - logs.max()))
            marks = (np.arange(len(logs)) + self._random.random()) / len(logs) * ends[-1]
            rows = np.searchsorted(ends, marks)
            self.scores[population] = self.scores[population, rows]
            self._logs[population] = self._logs[population, rows]
