"""Fills the API reference with every name that `lanewise` exports."""

import ast
import json
from pathlib import Path

STUB = Path(__file__).parent.parent / "src" / "lanewise" / "__init__.pyi"
#: Each section, with the packages whose names go in it.
SECTIONS = {
    "Kernels and launches": ("jit.kernel", "frontend", "parallel", "jit"),
    "Inside a kernel": ("language", "mathlib"),
    "Arrays and devices": ("runtime",),
    "Gradients": ("gradients",),
    "Tools": ("debug", "tuning", "distributed"),
    "Errors": ("errors",),
    "Modules": ("",),
}
#: Users get these objects from lanewise, so their constructors are not shown.
HANDED_OUT = "Event Group Inspection Item Kernel NdItem SubGroup TunedKernel"
OPTIONS = {name: {"merge_init_into_class": False} for name in HANDED_OUT.split()} | {
    "Array": {"merge_init_into_class": False, "inherited_members": True, "show_bases": False},
    "DeviceFunction": {"merge_init_into_class": False, "members": False, "show_bases": False},
    "Device": {  # the rest is for back ends
        "members": ["backend", "index", "kind", "name", "vendor", "driver", "limits"],
        "show_if_no_docstring": True,
    },
}


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "api.md":
        return markdown
    imports = [node for node in ast.parse(STUB.read_text()).body if hasattr(node, "module")]
    left = {node.names[0].name: node.module for node in imports if "._" not in node.module}
    for title, packages in SECTIONS.items():
        markdown += f"\n## {title}\n"
        for package in packages:
            for name in [
                name for name in left if f"{left[name]}.".startswith(f"lanewise.{package}")
            ]:
                options = json.dumps({"options": OPTIONS.get(name, {})})
                markdown += f"\n::: {left.pop(name)}.{name}\n    {options}\n"
    return markdown
