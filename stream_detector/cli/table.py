"""Verdicts for a person at a terminal."""

import sys

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from stream_detector.report import words
from stream_detector.verdicts.schema import Verdict

STYLES = {"allow": "green", "review": "yellow", "block": "red"}


def printable(text: str) -> str:
    """A name must not be able to move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def row(verdict: Verdict) -> list[str]:
    name = verdict.upload_id + ("" if verdict.segment_index is None else f" #{verdict.segment_index}")
    suspect = [f"{words.clock(s.start_s)}-{words.clock(s.end_s)}" for face in verdict.faces for s in face.segments]
    note = words.finding(verdict) if verdict.reasons else ""
    note += f" at {', '.join(suspect[:3])}" + " and more" * (len(suspect) > 3) if suspect else ""
    score = "" if verdict.score is None else f"{verdict.score:.3f}"
    return [printable(name), words.outcome(verdict), score, verdict.action, str(len(verdict.faces)), printable(note)]


def print_table(rows: list[list[str]]) -> None:
    short = (Column(name, no_wrap=True) for name in ("result", "score", "action", "faces"))
    table = Table(Column("upload", overflow="fold"), *short, Column("why", overflow="fold"), box=None, pad_edge=False)
    for cells in rows:
        table.add_row(*(Text(cell, STYLES[cell] if place == 3 else "") for place, cell in enumerate(cells)))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
