"""Keeping BLAS to one thread while several workers call it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any


class _SharedLimit:
    """A limit that lasts until its last holder leaves, since chained maps end in any order."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._n_holders = 0
        self._undo = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            # Each holder sets it anew, as a library may have been loaded since the last.
            libraries = _libraries("scipy.linalg" in sys.modules)
            self._undo.enter_context(libraries.limit(limits=1))
            self._n_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_holders -= 1
                if not self._n_holders:
                    self._undo.close()


single_threaded_blas = _SharedLimit().held


@lru_cache(maxsize=1)
def _libraries(scipy_loaded: bool) -> Any:
    """Find the loaded BLAS libraries, which is slow. SciPy brings a second one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
