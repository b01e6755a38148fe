"""`riskbound risk` beside each peer and beside their pipeline, on the reference networks."""

import peers
from common import Bench, Case, Table, count, race
from plot import Race, draw

# The last entry is α-CROWN's batch size. It does not run under ℓ2.
REFERENCE = [
    ("mnist-net_256x2", "inf", 0.03, 25),
    ("mnist-net_256x6", "inf", 0.015, 10),
    ("mnist_a_adv", "inf", 0.1, 10),
    ("kw_mnist", "inf", 0.1, 10),
    ("mnist-net_256x2", "2", 0.3, 0),
]


def cases(bench: Bench) -> list[Case]:
    return [bench.reference(*entry[:3]) for entry in REFERENCE]


def certificates(bench: Bench) -> Table:
    yield "network", "threat", "CROWN certifies", "riskbound", "CROWN", "riskbound", "ratio"
    for case in cases(bench):
        theirs = peers.crown(case)
        report, ours = bench.risk(case, "--side", "upper", "--effort", "fast")
        counts = int(theirs.settled.sum()), count(report, "certified")
        yield *case.cells(), *counts, *race(theirs.seconds, ours)


def attacks(bench: Bench) -> Table:
    yield "network", "threat", "APGD finds", "riskbound", "APGD", "riskbound", "ratio"
    for case in [*cases(bench), bench.reference("mnist-net_256x2", "1", 3.0)]:
        theirs = peers.apgd(case)
        report, ours = bench.risk(case, "--side", "lower")
        counts = int(theirs.settled.sum()), count(report, "attacked")
        yield *case.cells(), *counts, *race(theirs.seconds, ours)


def pipeline(bench: Bench) -> Table:
    yield "network", "threat", "pipeline", "default effort", "a tenth of its time", "all its time"
    races = []
    for case, (*_, batch) in zip(cases(bench), REFERENCE, strict=True):
        steps = peers.pipeline(case, batch)
        peer = steps[-1][0]
        runs = [
            bench.risk(case, *more) for more in ([], ["--budget", peer / 10], ["--budget", peer])
        ]
        for report, _ in runs:
            peers.check(case, report)
        results = [steps[-1], *((seconds, count(report, "undecided")) for report, seconds in runs)]
        yield *case.cells(), *(f"{left} in {seconds:.1f} s" for seconds, left in results)
        races.append(Race(", ".join(case.cells()), case.points, steps, runs[-1][0]["history"]))
    draw(races, bench.docs / "width-against-time.svg")
