"""Prints a sweep's rows as `throng eval` prints its own: as a table, as CSV or as JSON lines."""

import csv
import io
import json
from typing import Any

from throng._command import ron

Rows = list[dict[str, Any]]

HEADINGS = {
    "scene": "scene",
    "parameters": "parameters",
    "model": "model",
    "seed": "seed",
    "episodes": "episodes",
    "mean_reward": "mean",
    "standard_error": "std err",
    "mean_group_reward": "group",
    "mean_length": "length",
    "wins": "wins",
    "faults": "faults",
    "action_checksum": "checksum",
}
TRAINING_HEADINGS = {
    "rank": "rank",
    "settings": "settings",
    "model": "model",
    "seed": "seed",
    "score": "score",
    "standard_error": "std err",
    "win_rate": "won",
    "steps": "steps",
    "seconds": "seconds",
}
TEXT_COLUMNS = 3


def one_line(value: object) -> str:
    """Keeps a file's name from breaking a line or steering the terminal."""
    if isinstance(value, dict):
        value = " ".join(f"{key}={ron(item)}" for key, item in value.items()) or None
    text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return "".join(letter if letter.isprintable() else " " for letter in text)


def as_table(rows: Rows) -> str:
    headings = TRAINING_HEADINGS if "rank" in rows[0] else HEADINGS
    lines = [list(headings.values())]
    lines += [[one_line(row.get(key)) for key in headings] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    notes = ["", *("  failed" if row["error"] else "" for row in rows)]

    def line(cells: list[str]) -> str:
        return "  ".join(
            cell.ljust(width) if at < TEXT_COLUMNS else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(cells, widths))
        )

    return "".join(f"{line(cells)}{note}\n" for cells, note in zip(lines, notes))


def as_csv(rows: Rows) -> str:
    """Each parameter or setting has a column of its own, named like `parameters.KEY`."""

    def cell(value: object) -> object:
        # A spreadsheet would run such text as a formula.
        is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if is_formula else value

    def flat(row: dict[str, Any]) -> dict[str, object]:
        cells: dict[str, object] = {}
        for key, value in row.items():
            if isinstance(value, dict):
                cells |= {f"{key}.{name}": item for name, item in value.items()}
            else:
                cells[key] = "\n".join(value) if key == "warnings" and value is not None else value
        return {key: cell(value) for key, value in cells.items()}

    text = io.StringIO()
    writer = csv.DictWriter(text, flat(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(map(flat, rows))
    return text.getvalue()


def as_json(rows: Rows) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
