"""Fills the API reference with every name that `lanewise` exports."""

import ast
from pathlib import Path

STUB = Path(__file__).parent.parent / "src" / "lanewise" / "__init__.pyi"
#: Each section, with the packages whose names go in it.
SECTIONS = {
    "Kernels and launches": ("jit", "frontend", "parallel"),
    "Inside a kernel": ("language", "mathlib"),
    "Arrays and devices": ("runtime",),
    "Tools": ("tools",),
    "Modules": ("",),
    "Errors": ("errors",),
}


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "api.md":
        return markdown
    imports = [
        node for node in ast.parse(STUB.read_text()).body if isinstance(node, ast.ImportFrom)
    ]
    for title, packages in SECTIONS.items():
        markdown += f"\n## {title}\n"
        for node in imports:
            name = node.names[0]
            if f"{node.module}.".split(".")[1] in packages:
                markdown += f"\n[](){{#lanewise.{name.asname}}}\n\n" * (node.module != "lanewise")
                markdown += f"\n::: {node.module}.{name.name}\n"
    return markdown
