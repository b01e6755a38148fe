"""Splits the UCI digits that scikit-learn ships into train.npz and test.csv."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT = 600


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    test, rest = np.split(np.random.default_rng(0).permutation(len(labels)), [HELD_OUT])
    # Signed, since unsigned bytes would be read as pixels from 0 to 255.
    images = pixels[rest].reshape(-1, 8, 8).astype(np.int8)
    np.savez_compressed(HERE / "train.npz", x=images, y=labels[rest].astype(np.int8))
    header = ",".join(["label", *(f"p{i}" for i in range(64))])
    table = np.column_stack([labels, pixels])[test]
    np.savetxt(HERE / "test.csv", table, fmt="%d", delimiter=",", header=header, comments="")


if __name__ == "__main__":
    main()
