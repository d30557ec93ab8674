"""Draws the advantage over twemproxy as bars, in SVG."""

LEFT, TOP, ROW, LONGEST, WIDTH = 110, 52, 26, 500, 680


def bars(advantages: dict[str, float]) -> str:
    scale = LONGEST / max(1, *advantages.values())
    bottom = TOP + ROW * len(advantages)
    parity = LEFT + scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 34}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="16" y="28" font-size="15" font-weight="bold">'
        "Requests served for the CPU time in which twemproxy serves one</text>",
    ]
    for row, (name, advantage) in enumerate(advantages.items()):
        y, length = TOP + ROW * row, advantage * scale
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="19" fill="#2f81f7"/>',
            f'<text x="{LEFT + length + 6:.0f}" y="{y + 14}">{advantage:.2f}</text>',
        ]
    parts += [
        f'<path d="M{parity:.0f} {TOP - 6}V{bottom + 2}" stroke="#1f2328" stroke-dasharray="3 3"/>',
        f'<text x="{parity:.0f}" y="{bottom + 18}" text-anchor="middle">twemproxy</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)
