"""The README's bar chart, as SVG."""

from html import escape

from measure import OURS

WIDTH, LABELS, BARS, ROW = 640, 140, 420, 22


def draw(panels: dict[str, dict[str, float]]) -> str:
    """One panel per title, each with a scale of its own."""
    shapes, y = [], 6
    for title, times in panels.items():
        y += ROW
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>')
        for name in sorted(times, key=times.__getitem__):
            y += ROW
            length = BARS * times[name] / max(times.values())
            label = escape(name.strip("`"))  # the tables use it as Markdown
            colour = "#0a6cbd" if name == OURS else "#b4bac1"
            bar = f'width="{length:.0f}" height="15" fill="{colour}"'
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{label}</text>',
                f'<rect x="{LABELS}" y="{y - 12}" {bar}/>',
                f'<text x="{LABELS + length + 6:.0f}" y="{y}">{times[name]:.2f} µs</text>',
            ]
        y += ROW // 2
    size = f'width="{WIDTH}" height="{y + 6}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
