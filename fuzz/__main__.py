"""The command line."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

import lanewise as lw
from fuzz.campaign import Campaign, replay
from fuzz.kernels import generate
from fuzz.running import SANITIZER
from lanewise.errors import LanewiseError


def _seeds(text: str) -> range:
    first, colon, last = text.partition(":")
    return range(int(first), int(last) if colon else int(first) + 1)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m fuzz", description="Compares devices on random kernels."
    )
    add = parser.add_argument
    add("--seeds", type=_seeds, default=range(1000), metavar="A:B", help="default: 0:1000")
    add(
        "--devices",
        nargs="+",
        default=["interp", "cpu"],
        help="`check` is the sanitizer; default: interp cpu",
    )
    add("--jobs", type=int, default=1, help="how many processes to run")
    add("--seconds", type=float, default=float("inf"), help="start no new seed after this time")
    add("--thorough", action="store_true", help="try every level and width, not one for each seed")
    add("--shrink-seconds", type=float, default=60, help="for each finding; default: 60")
    add("--patience", type=float, default=120, help="seconds until a target counts as hung")
    add("--max-findings", type=int, default=20, help="stop after so many; default: 20")
    add("--folder", type=Path, default=Path("fuzz-findings"), help="where reproducers go")
    add("--show", action="store_true", help="print the kernels, and run nothing")
    add("--replay", type=Path, metavar="FILE", help="run a reproducer")
    options = vars(parser.parse_args())

    if file := options.pop("replay"):
        finding = replay(file)
        print(f"{finding.target} {finding.kind}\n{finding.detail}" if finding else "It agrees.")
        return bool(finding)
    if options.pop("show"):
        print(*(generate(seed).sample().source for seed in options["seeds"]), sep="\n\n")
        return 0
    options["devices"] = ",".join(options["devices"]).split(",")
    try:
        for device in set(options["devices"]) - {SANITIZER}:
            lw.get_device(device)
    except LanewiseError as error:
        parser.error(str(error))

    campaign, start = Campaign(**options), time.monotonic()
    campaign.run()
    counts = "".join(f"{count} {what}, " for what, count in campaign.counts.items())
    print(f"{counts}{len(campaign.reports)} findings in {time.monotonic() - start:.0f} s")
    if campaign.reports:
        print(f"Run one again with: python -m fuzz --replay {campaign.folder}/seed_N.py")
    return bool(campaign.reports)


if __name__ == "__main__":
    sys.exit(main())
