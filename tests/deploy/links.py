#!/usr/bin/python3
"""Prints the dead links of the Markdown pages in a folder, and fails if there are any.

links.py FOLDER
"""
import re
import sys
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_dead(page: Path, link: str) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or (bool(anchor) and anchor not in anchors(target))


def main(folder: Path) -> None:
    links = [(page, link) for page in sorted(folder.glob("*.md"))
             for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]
    if not links:
        raise SystemExit(f"{folder} has no page with a link")
    dead = [f"{page.name}: dead link to {link}" for page, link in links if is_dead(page, link)]
    if dead:
        raise SystemExit("\n".join(dead))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
