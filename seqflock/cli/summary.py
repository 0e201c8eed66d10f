"""A tally, laid out for a terminal."""

from collections.abc import Callable, Mapping

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from seqflock.cli import wording
from seqflock.cli.tally import Clusters, Tally
from seqflock.cli.text import printable, sparkline
from seqflock.cli.wording import METHOD_TITLES, counted
from seqflock.cli.wording import describe as describe
from seqflock.scores import score
from seqflock.settings import Settings
from seqflock.stream.results import Result

MOST_SECTIONS = 12
NOVEL_SOURCES = 3
CHANGES_SHOWN = 6
SHAPE_WIDTH = 16


def summary(tally: Tally, settings: Settings | None = None) -> RenderableType:
    """A group gets the method that suits it, and both if `settings` asked for both."""
    return layout(tally, lambda group: settings.of_group(group).stream.method if settings else "auto")


def layout(tally: Tally, method_of: Callable[[str], str], height: int | None = None) -> RenderableType:
    """With a `height` in lines, as many clusterings as fit. Those with changes come first."""
    keys = [(group, method) for group in tally.groups() for method in tally.methods(group, method_of(group))]
    keys.sort(key=lambda key: not tally.clusters[key[0], tally.lead(key[0])].changes)
    footer = [Text(line, "yellow") for line in wording.notices(tally, keys)]
    if tally.rejections:
        footer.append(Text(f"{tally.counts['rejected']:,} rejected; the latest:", "bold red"))
        footer += [Text(describe(record), "red") for record in tally.rejections]

    parts: list[RenderableType] = []
    lines, shown = 2 * len(footer) + 1, 0  # A line of the footer often wraps.
    for group, method in keys[:MOST_SECTIONS]:
        section = _section(tally, group, method, is_alone=method_of(group) == "auto")
        lines += len(section) + len(tally.clusters[group, method].sizes()) + 3
        if shown and height and lines > height:
            break
        parts += section
        shown += 1
    if shown < len(keys):
        parts.append(Text(f"… and {len(keys) - shown:,} more; `watch --group NAME` and the report show others", "dim"))
    return Group(*parts, *footer)


def _section(tally: Tally, group: str, method: str, is_alone: bool) -> list[RenderableType]:
    clusters = tally.clusters[group, method]
    size = counted(sum(clusters.sizes().values()), wording.unit_of(clusters))
    heading = Text(f"{printable(group)}, {METHOD_TITLES[method]}: {size}", "bold")
    if scores := score(clusters.confusion()):
        heading.append(f", accuracy {scores.accuracy:.3f}, ARI {scores.ari:.3f}", "green")
    parts: list[RenderableType] = [heading]
    if period := wording.period(clusters):
        parts.append(Text(f" {period}", "dim"))
    parts.append(Text(f" {_choices(method, clusters)}", "" if clusters.found_groups else "yellow"))
    parts += [_table(clusters, with_labels=bool(scores)), *_changes(clusters), *_most_novel(clusters)]
    for other in tally.methods(group, "both")[1:] if is_alone else []:
        parts.append(Text(f" {METHOD_TITLES[other]} suits this data less; --method {other} shows it", "dim"))
    return [*parts, Text()]


def _choices(method: str, clusters: Clusters) -> str:
    chosen = {"distance": clusters.distance, "normalisation": clusters.normalize}
    parts = [f"k = {len(clusters.sizes())}", *(f"{name} {value}" for name, value in chosen.items() if value)]
    return printable("; ".join(filter(None, [", ".join(parts), wording.separation(method, clusters)])))


def _table(clusters: Clusters, with_labels: bool) -> Table:
    sizes, confusion = clusters.sizes(), clusters.confusion().most_common()
    columns: dict[str, Mapping[int, str | None]] = {
        "name": clusters.names,
        "representative": clusters.representatives,
        "shape": {cluster: sparkline(sketch, SHAPE_WIDTH) for cluster, sketch in clusters.sketches.items()},
    }
    if with_labels:
        columns["labels"] = {
            cluster: ", ".join([f"{label} ({n})" for (at, label), n in confusion if at == cluster and label][:2])
            for cluster in sizes
        }
    columns = {title: cells for title, cells in columns.items() if cells}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column("cluster", justify="right", no_wrap=True)
    table.add_column(f"{wording.unit_of(clusters)}s", justify="right", no_wrap=True)
    for title in columns:
        table.add_column(title, max_width=40, no_wrap=title == "shape")
    for cluster, size in sizes.items():
        cells = [str(cluster), f"{size:,}", *(printable(cells.get(cluster) or "") for cells in columns.values())]
        table.add_row(*(Text(cell, no_wrap=True, overflow="ellipsis") for cell in cells))
    return table


def _changes(clusters: Clusters) -> list[Text]:
    """Each source's latest, so that a restless one does not crowd out the others."""
    latest: dict[str, Result] = {}
    for record in reversed(clusters.changes):
        latest.setdefault(record["sequence"], record)
    shown = list(latest.values())[:CHANGES_SHOWN][::-1]
    if not shown:
        return []
    heading = f" {counted(clusters.change_count, 'change')}{'; the latest' * (clusters.change_count > len(shown))}:"
    return [Text(heading, "bold magenta"), *(Text(f"  {printable(wording.timed_change(one))}") for one in shown)]


def _most_novel(clusters: Clusters) -> list[RenderableType]:
    sources = clusters.novel.by_source()[:NOVEL_SOURCES]
    if not sources:
        return []
    if not clusters.windowed:
        titles = (f"{wording.row_title(rows[0], False)} ({rows[0].novelty:.2f})" for rows in sources)
        return [Text(printable(f" most novel: {'; '.join(titles)}"))]
    lines: list[RenderableType] = [Text(" most novel windows:", "bold")]
    for rows in sources:
        shown = rows if len(sources) == 1 else rows[:2]
        windows = ", ".join(f"{wording.position(row, True)} ({row.novelty:.2f})" for row in shown)
        lines.append(Padding.indent(Text(printable(f"{rows[0].sequence}: {windows}")), 2))
    return lines
