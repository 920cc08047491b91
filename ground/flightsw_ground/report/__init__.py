"""The report of a run, as one HTML file."""

from pathlib import Path

from flightsw_ground.archive.run import Run


def write_report(run: Run, path: Path) -> None:
    path.write_text(f"<!doctype html><p>Test accuracy {run.summary['test_accuracy']:.3f}", encoding="utf-8")
