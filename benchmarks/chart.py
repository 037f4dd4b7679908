"""The README's chart, as SVG that reads on a light page and on a dark one."""

WIDTH, LABEL, BAR, ROW, TOP = 760, 180, 400, 58, 40
OURS, THEIRS, TEXT = "#2f81f7", "#8b949e", "#768390"


def unit(figure: str) -> str:
    return "MiB" if figure.startswith("Memory") else "ms"


def draw(figures: dict[str, list[float]], peer: str) -> str:
    """Each figure is ours and the peer's, and lower is better."""
    parts = []
    for x, colour, name in (LABEL, OURS, "slowaved"), (LABEL + 110, THEIRS, f"{peer} (lower is better)"):
        parts.append(f'<rect x="{x}" y="8" width="12" height="12" rx="2" fill="{colour}"/>')
        parts.append(f'<text x="{x + 18}" y="19">{name}</text>')
    for number, (name, values) in enumerate(figures.items()):
        top = TOP + number * ROW
        parts.append(f'<text x="0" y="{top + 25}" font-weight="600">{name}</text>')
        for y, colour, value in zip((top, top + 22), (OURS, THEIRS), values, strict=True):
            length = BAR * value / max(values)
            parts.append(
                f'<rect x="{LABEL}" y="{y}" width="{length:.0f}" height="18" rx="3" fill="{colour}"/>'
            )
            parts.append(
                f'<text x="{LABEL + length + 8:.0f}" y="{y + 14}">{value:,.{int(value < 100)}f} {unit(name)}</text>'
            )
        style = f'text-anchor="end" font-size="22" font-weight="700" fill="{OURS}"'
        parts.append(f'<text x="{WIDTH}" y="{top + 28}" {style}>{values[1] / values[0]:.1f}×</text>')
    size = f'viewBox="0 0 {WIDTH} {TOP + len(figures) * ROW}" width="{WIDTH}"'
    style = f'font-family="system-ui, sans-serif" font-size="14" fill="{TEXT}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"])
