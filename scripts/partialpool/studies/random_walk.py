"""Metropolis-Hastings steps for many chains and many independent blocks at once."""

import numpy as np

from partialpool.arrays import Bools, Floats


class RandomWalk:
    """Normal proposals for positions of shape (chains, blocks, dimensions).

    Each block has its own covariance and step size, which its chains share. Both adapt until
    `freeze`, after which the chain is an ordinary Markov chain.
    """

    def __init__(self, covariance: Floats, rng: np.random.Generator) -> None:
        self.rng = rng
        self.size = covariance.shape[-1]
        self.target = 0.234 + 0.2 / self.size  # near the best rate for a normal target
        self.adapting = True
        self._restart(covariance)

    def _restart(self, covariance: Floats) -> None:
        self.factor = np.linalg.cholesky(covariance)
        self.log_step = np.full(len(covariance), np.log(2.38 / np.sqrt(self.size)))
        self.visited: list[Floats] = []
        self.steps, self.accepted = 0, 0.0

    def propose(self, position: Floats) -> Floats:
        jump = np.einsum("bij,cbj->cbi", self.factor, self.rng.standard_normal(position.shape))
        return np.asarray(position + np.exp(self.log_step)[:, None] * jump)

    def accept(self, position: Floats, log_ratio: Floats) -> Bools:
        """Which proposals from `position` to take. A ratio of NaN is a refusal."""
        taken = -self.rng.standard_exponential(log_ratio.shape) < log_ratio
        self.steps += 1
        self.accepted += np.count_nonzero(taken) / taken.size
        if self.adapting:
            self.log_step += (taken.mean(axis=0) - self.target) / self.steps**0.6
            self.visited.append(position.copy())
        return np.asarray(taken)

    def learn_shape(self) -> None:
        """Take the covariance from the later half of the positions since the last call."""
        later = np.array(self.visited[len(self.visited) // 2 :])
        deviations = later - later.mean(axis=0)
        found = np.einsum("ncbi,ncbj->bij", deviations, deviations) / later[..., 0, 0].size
        used = np.exp(self.log_step)[:, None, None] * self.factor
        self._restart(found + 0.01 * used @ used.transpose(0, 2, 1))

    def freeze(self) -> None:
        self.adapting, self.visited, self.steps, self.accepted = False, [], 0, 0.0

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / self.steps
