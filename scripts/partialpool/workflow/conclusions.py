"""The targets crosscheck, recover and calibrate: say what was found, and fail if a check did."""

import csv
import json
import logging
from pathlib import Path

from partialpool.errors import UserError

logger = logging.getLogger(__name__)

_MOST = 6  # reasons or quantities in one line


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def crosscheck(verifications: list[Path]) -> None:
    conclusions = []
    for path in verifications:
        content = json.loads(path.read_text("utf-8"))
        conclusions.append(content["conclusion"])
        logger.info("\n  ".join([f"{path.parent}: {conclusions[-1]}", *content["reasons"][:_MOST]]))
    counts = ", ".join(f"{word} {conclusions.count(word)}" for word in sorted(set(conclusions)))
    if {"disagrees", "failed"} & set(conclusions):
        raise UserError(f"FAILED. Totals: {counts}.")
    logger.info(f"Totals: {counts}.")


def recover(tables: list[Path]) -> None:
    if not tables:
        raise UserError("No analysis has `simulate:`, and only simulated data have a known truth.")
    for path in tables:
        settings = {(row["size"], row["spread"]): row for row in _rows(path)}.values()
        done, failed = (sum(int(row[key]) for row in settings) for key in ("replicates", "failed"))
        logger.info(f"{path} and .png: {done:,} data sets fitted, and {failed:,} failed.")


def calibrate(tables: list[Path], skipped: dict[str, str]) -> None:
    for name, advice in skipped.items():
        logger.info(f"{name} is not calibrated. {advice}")
    if not tables:
        raise UserError("No analysis has proper priors.")
    all_inside = True
    for path in tables:
        rows = _rows(path)
        failed = sum({row["route"]: int(row["failed"]) for row in rows}.values())
        outside = [
            " ".join(filter(None, (row["route"], row["parameter"], row["group"])))
            for row in rows
            if row["passed"] != "True"
        ]
        listed = f" Outside: {'; '.join(outside[:_MOST])}." if outside else ""
        logger.info(
            f"{path} and .png: {len(rows) - len(outside)} of {len(rows)} curves are inside their "
            f"bands, and {failed:,} fits failed.{listed}"
        )
        all_inside &= not outside
    if not all_inside:
        raise UserError("FAILED. Correct routes leave these bands in at most 1 run of 100.")
