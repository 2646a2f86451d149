"""`env.inst2vec`. All but preprocess() needs `optfleet datasets install inst2vec`."""

import functools
import pickle
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import optfleet
from optfleet import inst2vec


class Inst2vecEncoder:
    """Turns IR into statements, those into indices, and those into vectors."""

    unknown_vocab_element = inst2vec.UNKNOWN

    def __init__(self, fleet: optfleet.Fleet) -> None:
        self._fleet = fleet

    @functools.cached_property
    def vocab(self) -> dict[str, int]:
        """The index of each known statement."""
        folder = optfleet.datasets.folder("inst2vec")  # which checks the file's hash
        return dict(pickle.loads(Path(folder, "dictionary.pickle").read_bytes()))

    @functools.cached_property
    def embeddings(self) -> NDArray[np.float32]:
        """The vector of each index."""
        return inst2vec.vectors()

    def preprocess(self, ir: str) -> list[str]:
        """Returns the statements of a module."""
        env = self._fleet.make(benchmark=optfleet.Program.from_ir(ir))
        env.reset()
        return list(env.observation["Inst2vecPreprocessedText"])

    def encode(self, preprocessed: Iterable[str]) -> list[int]:
        """Returns the index of each statement."""
        return list(inst2vec.encode(preprocessed).tolist())

    def embed(self, encoded: Iterable[int]) -> NDArray[np.float32]:
        """Returns the vector of each index."""
        return self.embeddings[list(encoded)]
