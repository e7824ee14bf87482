"""The speed benchmark's results as tables, and as a plot of F1 against throughput."""

from pathlib import Path
from typing import Any

from helpers.contestants import OURS

Results = dict[str, Any]

_LABEL_SIDES = (
    ((0, 6), "center", "bottom"),
    ((-7, 0), "right", "center"),
    ((7, 0), "left", "center"),
    ((0, -7), "center", "top"),
)


def tables(results: Results) -> str:
    ours = results["throughput"][0]
    lines = [
        "Texts per second, from raw strings to probabilities.\n",
        "| | test micro-F1 | one core | two threads | two processes | threads / processes "
        "| keras-lfm / this, one core | the same, best of two cores | sample |",
        "|---" * 9 + "|",
    ]
    for row in results["throughput"]:
        ratios = [ours["one_core"] / row["one_core"], _two_cores(ours) / _two_cores(row)]
        cells = [f"{100 * row['micro_f1']:.1f}", *_rates(row), *(f"{r:,.2f}" for r in ratios)]
        lines.append(f"| {row['name']} | {' | '.join(cells)} | {row['texts']:,} |")
    lines += ["", "| keras-lfm on | one core | two threads | two processes | threads / processes |"]
    lines += ["|---" * 5 + "|"]
    lines += [f"| {row['name']} | {' | '.join(_rates(row))} |" for row in results["workloads"]]
    for title in ("a single text", "warm start"):
        first = next(iter(results[title].values()))
        lines += ["", f"| {title} | ms | times keras-lfm's |", "|---|---|---|"]
        lines += [
            f"| {name} | {1000 * seconds:,.3f} | {seconds / first:,.1f} |"
            for name, seconds in results[title].items()
        ]
    rows = [*results["throughput"], *results["workloads"]]
    if doubtful := [row for row in rows if not 0.9 < row["busy_cores"] < 1.1]:
        lines.append(
            "\nOn one thread, these did not keep one core busy. Less means that the machine was "
            "not idle; more, that a thread limit was ignored."
        )
        lines += [f"- {row['name']}: {row['busy_cores']:.2f}" for row in doubtful]
    return "\n".join(lines)


def _two_cores(row: dict[str, Any]) -> float:
    return float(max(row["two_processes"], row.get("two_threads", 0)))


def _rates(row: dict[str, Any]) -> list[str]:
    threads, processes = row.get("two_threads"), row["two_processes"]
    return [
        f"{row['one_core']:,.0f}",
        f"{threads:,.0f}" if threads else "none",
        f"{processes:,.0f}",
        f"{threads / processes:.2f}" if threads else "",
    ]


def plot(results: Results, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.set(
        xscale="log",
        xlabel="sentences per second on one core, from raw strings to probabilities",
        ylabel="test micro-F1",
        title=results["data"],
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0.18, y=0.14)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    points = [
        (row["name"], (row["one_core"], 100 * row["micro_f1"]), row["kind"] in OURS)
        for row in results["throughput"]
    ]
    markers = [
        axes.plot(*point, "o", color="#d00000" if is_ours else "#555555")[0]
        for _, point, is_ours in points
    ]
    figure.draw_without_rendering()
    taken = [marker.get_window_extent() for marker in markers]
    for (name, point, _), marker in zip(points, markers, strict=True):
        label = axes.annotate(
            name, point, (0, 0), textcoords="offset points", color=marker.get_color(), size=9
        )
        # The first side on which it covers no point and no other label.
        for offset, horizontal, vertical in _LABEL_SIDES:
            label.set(position=offset, ha=horizontal, va=vertical)
            if not label.get_window_extent().padded(1).count_overlaps(taken):
                break
        taken.append(label.get_window_extent())
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)
