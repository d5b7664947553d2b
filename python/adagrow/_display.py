"""Formats a model's report as leaderboard rows, and as HTML for notebooks."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from adagrow import _core

_MAX_DISPLAYED_ROWS = 30


def make_leaderboard_rows(
    report: dict[str, Any], native_report: _core.Report
) -> list[dict[str, Any]]:
    """Returns a row for the ensemble, then one for each trained subnetwork by ascending loss."""
    weights = {member["name"]: member["weight"] for member in report["members"]}
    iterations = [*report["iterations"], *filter(None, [report["open_iteration"]])]
    score_column = native_report.score_name.replace(" ", "_").lower()

    def make_row(name: str, iteration: int | None, loss: float | None, note: str) -> dict[str, Any]:
        return {
            "name": name,
            "iteration": iteration,
            score_column: None if loss is None else native_report.convert_loss_to_score(loss),
            "weight": weights.get(name, None if iteration is None else 0.0),
            "note": note,
        }

    subnetworks = [
        (index, entry)
        for index, iteration in enumerate(iterations)
        for entry in iteration["subnetworks"]
    ]
    subnetworks.sort(key=lambda pair: (pair[1]["loss"] is None, pair[1]["loss"]))
    rows = [
        make_row(entry["name"], index, entry["loss"], entry["end_reason"])
        for index, entry in subnetworks
    ]
    if report["members"]:
        last_iteration = next(
            iteration for iteration in reversed(iterations) if iteration["candidates"]
        )
        loss = last_iteration["candidates"][last_iteration["best_candidate_index"]]["loss"]
        rows.insert(0, make_row("ensemble", None, loss, report["stop_reason"]))
        # The search's own loss is optimistic, so the ensemble shows the reported score instead.
        metric = "average_loss" if score_column.endswith("_loss") else score_column
        if report["measured_on"] == "out-of-fold" and metric in report["metrics"]:
            rows[0][score_column] = report["metrics"][metric]
    return rows


def _render_cell(value: object) -> str:
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return f'<td style="text-align:left">{escape(text)}</td>'


def _render_table(title: str, rows: Sequence[dict[str, Any]], is_open: bool = False) -> str:
    def render_row(cells: Iterable[object]) -> str:
        return f"<tr>{''.join(map(_render_cell, cells))}</tr>"

    if not rows:
        return ""
    truncation_note = (
        f" (the first {_MAX_DISPLAYED_ROWS} of {len(rows)})"
        if len(rows) > _MAX_DISPLAYED_ROWS
        else ""
    )
    body = "".join(render_row(row.values()) for row in rows[:_MAX_DISPLAYED_ROWS])
    return (
        f"<details{' open' if is_open else ''}><summary>{escape(title)}{truncation_note}</summary>"
        f'<table><thead style="font-weight:bold">{render_row(rows[0])}</thead>{body}'
        "</table></details>"
    )


def _render_validation(report: dict[str, Any]) -> str:
    """Renders each score that differs from the first, with the rows that it holds for."""
    rows = []
    for result in report["validation"]:
        if result["is_surrogate"] and not result["differs"]:
            continue
        row = {"holds for": result["holds_for"], "scheme": result["scheme"]}
        for name in ("average_loss", "rmse", "r2", "accuracy", "auc"):
            if name not in report["metrics"]:
                continue
            value, interval = result["metrics"].get(name), result["intervals"].get(name)
            row[name] = "" if value is None else f"{value:.4g}"
            if interval:
                row[name] += f" ({interval['lower']:.4g} to {interval['upper']:.4g})"
        rows.append(row)
    preset = f"preset {report['preset']}, " if report["preset"] else ""
    title = f"Validation, with 95% intervals ({preset}seed {report['seed']})"
    return _render_table(title, rows, is_open=True)


def render_html(title: str, report: dict[str, Any], native_report: _core.Report) -> str:
    labels = "; ".join(
        f"{', '.join(label['columns'])} ({label['task']})" for label in report["labels"]
    )
    metrics = [{"metric": name, "value": value} for name, value in report["metrics"].items()]
    return (
        f"<div><p><b>{escape(title)}</b> predicts {escape(labels)}. "
        f"It was trained on {report['rows']:,} rows.</p>"
        + _render_validation(report)
        + _render_table("Leaderboard", make_leaderboard_rows(report, native_report), is_open=True)
        + _render_table(f"Metrics on {report['measured_on']} rows", metrics)
        + _render_table("Columns", report["columns"])
        + "</div>"
    )
