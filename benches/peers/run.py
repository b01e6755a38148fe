"""Times riskbound and its peers side by side, and prints the tables of docs/performance.md."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from common import Bench

TABLES = {
    "certificates": "networks",
    "attacks": "networks",
    "wasserstein": "networks",
    "distance": "transport",
}

# With glibc's defaults the peers lose much of their time to page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--riskbound", type=Path, required=True, help="the release binary")
    parser.add_argument("--models", type=Path, required=True, help="a folder of ONNX networks")
    parser.add_argument("--mnist", type=Path, required=True, help="a folder of gzipped IDX files")
    parser.add_argument("--auto-lirpa", type=Path, required=True, help="a checkout of auto_LiRPA")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    if not ALLOCATOR.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)
    sys.path.insert(0, str(options.auto_lirpa))
    bench = Bench(options.riskbound, options.models, options.mnist)
    for table in options.tables:
        getattr(importlib.import_module(TABLES[table]), table)(bench)


if __name__ == "__main__":
    main()
