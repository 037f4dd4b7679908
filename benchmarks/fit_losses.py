"""The two linear models that `fit.py` fits: one for the order of rows, one for silence."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Array = NDArray[np.float64]

EVIDENCE_RIDGE = 1e-3


class Sample(NamedTuple):
    group: str
    signals: Mapping[str, Any]
    credit: Array  # By row.


class Table:
    """Samples as one matrix, with a column for each of `names` that any of them has."""

    def __init__(self, samples: Sequence[Sample], names: Iterable[str]) -> None:
        self.names = [name for name in names if any(name in each.signals for each in samples)]
        self.counts = np.array([len(each.credit) for each in samples])
        self.starts = self.counts.cumsum() - self.counts
        self.credit = np.concatenate([each.credit for each in samples])
        values = np.zeros((len(self.credit), len(self.names)), order="F")
        for each, start in zip(samples, self.starts, strict=True):
            for column, name in enumerate(self.names):
                values[start : start + len(each.credit), column] = each.signals.get(name, 0)
        self._scale = np.where(values.std(0) > 1e-9, values.std(0), 1)
        self.values = values / self._scale

    def minimise(self, loss: Callable[[Array], tuple[float, Array]], ridge: float) -> dict[str, float]:
        """`loss` takes every row's score, and gives its value and its gradient by score."""
        penalty = ridge * np.array([name != "base" for name in self.names])

        def objective(weight: Array) -> tuple[float, Array]:
            value, slope = loss(self.values @ weight)
            return value + penalty @ weight**2, slope @ self.values + 2 * penalty * weight

        best = minimize(objective, np.zeros(len(self.names)), jac=True, method="L-BFGS-B").x / self._scale
        return {name: round(float(weight), 2) for name, weight in zip(self.names, best, strict=True)}

    def softmax(self, scores: Array) -> tuple[Array, Array]:
        """Each sample's log-sum-exp, and each row's share of its sample."""
        top = np.maximum.reduceat(scores, self.starts)
        total = top + np.log(np.add.reduceat(np.exp(scores - top.repeat(self.counts)), self.starts))
        return total, np.exp(scores - total.repeat(self.counts))


def fit_order(samples: Sequence[Sample], names: Iterable[str], ridge: float) -> dict[str, float]:
    """Listwise: the softmax over a sample's rows should fall on those with credit."""
    table = Table(samples, names)
    mass = np.add.reduceat(table.credit, table.starts)

    def loss(scores: Array) -> tuple[float, Array]:
        total, share = table.softmax(scores)
        value, slope = mass @ total - table.credit @ scores, share * mass.repeat(table.counts) - table.credit
        return value / len(mass), slope / len(mass)

    return table.minimise(loss, ridge)


def fit_evidence(samples: Sequence[Sample], names: Iterable[str], silence_worth: float) -> dict[str, float]:
    """Logistic, on each sample's best row: above 0 if the shelf holds an answer."""
    table = Table(samples, names)
    answered = np.add.reduceat(table.credit, table.starts) > 0
    sign = np.where(answered, 1, -1)
    worth = np.where(answered, 1 / answered.sum(), silence_worth / (~answered).sum())
    sharpness = 8  # A smooth stand-in for the maximum.

    def loss(scores: Array) -> tuple[float, Array]:
        total, share = table.softmax(sharpness * scores)
        wrong = -sign * total / sharpness
        slope = -sign * worth * np.exp(-np.logaddexp(0, -wrong))
        return worth @ np.logaddexp(0, wrong), share * slope.repeat(table.counts)

    return table.minimise(loss, EVIDENCE_RIDGE)
