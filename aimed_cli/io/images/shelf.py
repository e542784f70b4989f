"""Blocks of pixels set aside until their number and common type are known."""

import tempfile
from collections import deque
from collections.abc import Iterator
from typing import IO

import numpy as np

from aimed_cli.compute.device import Array
from aimed_cli.compute.rows import fits_in_memory
from aimed_cli.errors import spilling


class Shelf:
    """A queue that is in memory while it fits, and goes on in a nameless temporary file."""

    def __init__(self) -> None:
        self._held: deque[Array] = deque()
        self._file: IO[bytes] | None = None
        self._n_filed = self._bytes = 0

    def put(self, block: Array) -> None:
        self._bytes += block.nbytes
        if fits_in_memory(self._bytes):
            self._held.append(block)
            return
        with spilling():
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            np.save(self._file, block)
        self._n_filed += 1

    def take_all(self) -> Iterator[Array]:
        while self._held:
            yield self._held.popleft()
        if self._file:
            with self._file as file:
                file.seek(0)
                for _ in range(self._n_filed):
                    yield np.load(file)
