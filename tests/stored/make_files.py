"""Write a small file of each kind, in the current format version. Never replace released ones.

Usage: python -m tests.stored.make_files
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from aimed_cli.io.stages.container import FORMAT_VERSION

LINES = [
    "fit images.npz -o imed.h5 --metric imed --sigma 1",
    "fit images.npz -o dense.h5 --sigma 1 --eta 20",
    "fit images.npz -o tuned.h5 --metric aimed-d",
    "fit images.npz -o windowed.h5 --sigma 1 --eta 20 --window 3",
    "fit images.npz -o whitening.h5 --metric aimed-w",
    "transform windowed.h5 images.npz -o windowed.npy",
    "transform whitening.h5 images.npz -o whitening.npy",
    "transform dense.h5 images.npz -o transformed.h5",
    "transform dense.h5 images.npz -o exported --format png16",
    "distances transformed.h5 -o distances.h5",
    "neighbors transformed.h5 -k 2 -o neighbors.h5",
    "embed distances.h5 -o embedding.h5 --all-axes",
    "features images.npz -o features.h5",
]

if __name__ == "__main__":
    folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
    folder.mkdir()
    random = np.random.default_rng(0)
    labels = np.repeat(["a", "b"], 5)
    images = random.integers(0, 100, (10, 4, 3)) + random.integers(0, 150, (2, 4, 3)).repeat(5, 0)
    np.savez(folder / "images.npz", images=images.astype(np.uint8), labels=labels)
    for line in LINES:
        subprocess.run([sys.executable, "-m", "aimed_cli", *line.split()], cwd=folder, check=True)
