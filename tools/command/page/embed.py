"""Prints a C++ header that holds a page, with its styles and scripts inside it."""

import re
import sys
from pathlib import Path

LINKS = {
    "style": r'<link rel="stylesheet" href="(.+?)">',
    "script": r'<script src="(.+?)"></script>',
}


def main() -> None:
    path = Path(sys.argv[1])
    page = path.read_text(encoding="ascii")
    for tag, pattern in LINKS.items():
        for link in re.finditer(pattern, page):
            content = path.with_name(link[1]).read_text(encoding="ascii")
            page = page.replace(link[0], f"<{tag}>\n{content}</{tag}>")
    print(f'inline constexpr char kPageText[] = R"page({page})page";')


if __name__ == "__main__":
    main()
