"""Shows comparisons as text, as Markdown and as a chart."""

from statistics import geometric_mean
from typing import NamedTuple

BAR = 30  # characters


class Comparison(NamedTuple):
    """Pairs of figures. The ratio of each pair is the first over the second."""

    title: str
    columns: tuple[str, str]
    rows: dict[str, tuple[float, float]]
    mean: float | None = None  # the target for the ratios' geometric mean
    each: float | None = None  # the target for every ratio
    at_most: bool = False  # whether a lower ratio is better
    unit: str = "s"

    def ratios(self):
        return {name: first / second for name, (first, second) in self.rows.items()}

    def verdict(self):
        ratios = list(self.ratios().values())
        worst = max(ratios) if self.at_most else min(ratios)
        parts = []
        mean = "geometric mean" if len(ratios) > 1 else "ratio"
        for label, value, target in (
            (mean, geometric_mean(ratios), self.mean),
            ("worst", worst, self.each),
        ):
            if target is not None:
                met = value <= target if self.at_most else value >= target
                bound = "at most" if self.at_most else "at least"
                parts.append(
                    f"{label} {value:.2f} ({bound} {target:.3g}: {'met' if met else 'MISSED'})"
                )
            elif label == mean:
                parts.append(f"{label} {value:.2f}")
        return "; ".join(parts)

    def cells(self):
        """The header, then a row for each pair."""
        return [("", *self.columns, "ratio")] + [
            (name, *(quantity(value, self.unit) for value in self.rows[name]), f"{ratio:.2f}")
            for name, ratio in self.ratios().items()
        ]


def quantity(value, unit):
    prefixes = [("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1), ("m", 1e-3)]
    prefix, size = next((pair for pair in prefixes if value >= 0.9995 * pair[1]), ("µ", 1e-6))
    return f"{value / size:.3g} {prefix}{unit}"


def text(comparison):
    ratios = comparison.ratios().values()
    bars = ["", *("█" * max(1, round(BAR * ratio / max(1, *ratios))) for ratio in ratios)]
    lines = [
        f"  {name:18}{first:>16}{second:>16}{ratio:>8}  {bar}".rstrip()
        for (name, first, second, ratio), bar in zip(comparison.cells(), bars, strict=True)
    ]
    return "\n".join([comparison.title, *lines, f"  {comparison.verdict()}", ""])


def markdown(comparisons):
    lines = ["| Measure | Result |", "|---|---|"]
    lines += [f"| {comparison.title} | {comparison.verdict()} |" for comparison in comparisons]
    for comparison in comparisons:
        header, *rows = (f"| {' | '.join(row)} |" for row in comparison.cells())
        lines += ["", f"### {comparison.title}", "", header, "|---|--:|--:|--:|", *rows]
    return "\n".join(lines) + "\n"


def chart(comparisons, path):
    """A panel of bars for each comparison, on a log scale around 1."""
    from matplotlib.figure import Figure

    heights = [len(comparison.rows) + 0.5 for comparison in comparisons]
    figure = Figure(figsize=(8, 0.2 * sum(heights) + 0.55 * len(heights)), layout="constrained")
    panels = figure.subplots(len(comparisons), squeeze=False, sharex=True, height_ratios=heights)[
        :, 0
    ]
    for panel, comparison in zip(panels, comparisons, strict=True):
        ratios = comparison.ratios()
        par = (
            (comparison.each or comparison.mean)
            if comparison.at_most
            else min(1, comparison.mean or 1)
        )
        colours = [
            "#2a7ab9" if (r <= par if comparison.at_most else r >= par) else "#d9822b"
            for r in ratios.values()
        ]
        bars = panel.barh(list(ratios), [r - 1 for r in ratios.values()], left=1, color=colours)
        panel.bar_label(bars, [f"{r:.2f}" for r in ratios.values()], padding=3, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        if comparison.mean:
            panel.axvline(comparison.mean, color="grey", linestyle="--", linewidth=0.8)
        panel.set_title(f"{comparison.title}\n{comparison.verdict()}", loc="left", fontsize=9)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:.3g}")
        panel.tick_params(labelsize=8)
        panel.spines[["top", "right"]].set_visible(False)
        panel.use_sticky_edges = False
        panel.margins(x=0.1, y=0.02)
        panel.invert_yaxis()
    panels[-1].set_xlabel("ratio (dashed: the target for the mean)", fontsize=9)
    figure.savefig(path, dpi=110)
