"""Draws the advantage over twemproxy as bars, in SVG."""

LEFT, TOP, ROW, LONGEST, WIDTH = 130, 76, 38, 480, 680
BLUE, GREY = "#2f81f7", "#8c959f"


def bar(y: int, height: int, colour: str, value: float, scale: float) -> list[str]:
    return [
        f'<rect x="{LEFT}" y="{y}" width="{value * scale:.0f}" height="{height}" fill="{colour}"/>',
        f'<text x="{LEFT + value * scale + 6:.0f}" y="{y + height - 2}">{value:.2f}</text>',
    ]


def bars(advantages: dict[str, float], references: dict[str, float]) -> str:
    """`references` has the same figure for a memcached without a proxy, where that was measured."""
    scale = LONGEST / max(1, *advantages.values(), *references.values())
    bottom = TOP + ROW * len(advantages)
    parity = LEFT + scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 34}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="16" y="28" font-size="15" font-weight="bold">'
        "Requests served for the CPU time in which twemproxy serves one</text>",
        f'<rect x="{LEFT}" y="44" width="12" height="12" fill="{BLUE}"/>',
        f'<text x="{LEFT + 18}" y="55">mcring</text>',
        f'<rect x="{LEFT + 90}" y="44" width="12" height="12" fill="{GREY}"/>',
        f'<text x="{LEFT + 108}" y="55">one memcached that serves the same load directly</text>',
        f'<path d="M{parity:.0f} {TOP - 6}V{bottom + 2}" stroke="#1f2328" stroke-dasharray="3 3"/>',
        f'<text x="{parity:.0f}" y="{bottom + 18}" text-anchor="middle">twemproxy</text>',
    ]
    for row, (name, advantage) in enumerate(advantages.items()):
        y = TOP + ROW * row
        parts.append(f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{name}</text>')
        parts += bar(y, 16, BLUE, advantage, scale)
        if name in references:
            parts += bar(y + 18, 12, GREY, references[name], scale)
    return "\n".join([*parts, "</svg>\n"])
