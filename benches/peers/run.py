"""Times riskbound and its peers side by side, and writes the tables of docs/performance.md."""

import argparse
import importlib
import os
import re
import sys
from pathlib import Path

from common import Bench, Images, Table, header, row

TABLES = {
    "pipeline": "pointwise",
    "certificates": "pointwise",
    "attacks": "pointwise",
    "wasserstein": "baseline",
    "competition": "competition",
    "unseen": "unseen",
    "large_attacks": "large",
    "large_certificates": "large",
    "distance": "transport",
    "commands": "commands",
}

# With glibc's defaults the peers lose much of their time to page faults.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**32), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, text in {
        "riskbound": "the release binary",
        "models": "a folder with the reference networks",
        "mnist": "a folder of gzipped IDX files",
        "fashion": "the same for Fashion-MNIST",
        "instances": "the competition's instances and verdicts, as CSV",
        "auto-lirpa": "a checkout of auto_LiRPA",
    }.items():
        parser.add_argument(f"--{name}", type=Path, required=True, help=text)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--instance-limit", type=float, default=10, help="seconds for an instance")
    parser.add_argument("--share", type=float, default=1, help="the share of the examples to use")
    parser.add_argument("--docs", type=Path, default=Path(__file__).parents[2] / "docs")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/riskbound/benches")
    return parser.parse_args()


def markdown(table: Table) -> str:
    rows = iter(table)
    return header(*next(rows)) + "".join(row(*cells) for cells in rows)


def publish(page: Path, name: str, table: str) -> None:
    """Replaces the table that follows the comment with its name."""
    marker = f"<!-- {name} -->\n"
    before, after = page.read_text().split(marker)
    draft = page.with_suffix(".new")
    draft.write_text(before + marker + table + re.sub(r"\A(\|.*\n)*", "", after))
    draft.replace(page)


def main() -> None:
    given = arguments()
    if not ALLOCATOR.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)
    sys.path.insert(0, str(given.auto_lirpa))
    given.cache.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        riskbound=given.riskbound,
        models=given.models,
        mnist=Images(given.mnist),
        fashion=Images(given.fashion),
        instances=given.instances,
        instance_limit=given.instance_limit,
        cache=given.cache,
        docs=given.docs,
        share=given.share,
    )
    for name in given.tables:
        table = getattr(importlib.import_module(TABLES[name]), name)(bench)
        publish(bench.docs / "performance.md", name, markdown(table))


if __name__ == "__main__":
    main()
