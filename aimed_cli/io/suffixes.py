"""The kind of file that a name asks for."""

from pathlib import Path


def suffix_of(path: Path) -> str:
    """Return the suffix in lower case, and ".h5" for both of HDF5's."""
    suffix = path.suffix.lower()
    return ".h5" if suffix == ".hdf5" else suffix
