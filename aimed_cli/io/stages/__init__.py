"""The HDF5 files that one stage writes and the next reads. docs/file-formats.md describes them."""
