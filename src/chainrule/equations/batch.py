"""What equations may know about the batch. Whoever evaluates them supplies these."""

from __future__ import annotations

from .expressions import Tensor

COUNT = Tensor("N", ())  # the number of samples
FRACTION = Tensor("1/N", (), batched=True)  # a sample's share; 0 in a SIMD lane that holds none
SLOT = Tensor("slot", (), batched=True)  # a sample's place in the batch, from 0
KEY = Tensor("key", ())  # a random number in [0, 1), new at each step
