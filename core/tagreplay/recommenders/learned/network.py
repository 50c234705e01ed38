"""A small network with a linear path, which gives each candidate a probability."""

import random
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_HIDDEN = 32
_RATE = 0.12
_EPSILON = 3.0  # the sum of squares starts here, which keeps the first steps small


class Network(Struct, array_like=True, dict=True):
    """Trained by AdaGrad on the logistic loss. The last input is the constant 1."""

    # Weights and their summed squared gradients: a row for each input, then the output weights.
    values: bytearray = bytearray()
    steps: int = 0

    def start(self, prior: Floats) -> None:
        """Begin as the linear model `prior`."""
        # Unlike NumPy's generators, this one's `random` is the same in every release.
        chance, inputs = random.Random(1), len(prior)
        arrays = np.zeros((2, inputs + 1, _HIDDEN + 1), np.float32)
        noise = [chance.random() - 0.5 for _ in range((inputs + 1) * _HIDDEN)]
        arrays[0, :, :_HIDDEN] = np.reshape(noise, (-1, _HIDDEN)) * 0.6
        arrays[0, -1, :_HIDDEN] *= 0.3
        arrays[0, :, _HIDDEN] = *prior, 1
        arrays[1] = _EPSILON
        self.values = bytearray(arrays.tobytes())

    @cached_property
    def _arrays(self) -> Floats:
        return np.frombuffer(self.values, np.float32).reshape(2, -1, _HIDDEN + 1)

    def predict(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[1]

    def train(self, inputs: Floats, hits: Floats) -> None:
        weights, squares = self._arrays
        units, chances = self._forward(inputs)
        errors = chances - hits
        passed = np.multiply.outer(errors, weights[-1])
        passed[:, :_HIDDEN] *= units[:, :_HIDDEN] > 0
        gradient = np.empty_like(weights)
        np.matmul(inputs.T, passed, gradient[:-1])
        np.matmul(errors, units, gradient[-1])
        gradient[-1, -1] = 0  # the linear path passes through unscaled
        squares += gradient * gradient
        gradient /= np.sqrt(squares)
        gradient *= _RATE
        weights -= gradient
        self.steps += 1

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        weights = self._arrays[0]
        units = inputs @ weights[:-1]
        np.maximum(units[:, :_HIDDEN], 0, out=units[:, :_HIDDEN])
        return units, 0.5 + 0.5 * np.tanh(0.5 * (units @ weights[-1]))
