"""The manual builds, and every Python block in it runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import lanewise as lw

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def script(page):
    """The page's Python blocks, each on the lines where the page has it."""
    text, lines = page.read_text(encoding="utf-8"), []
    for block in BLOCK.finditer(text):
        lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines))
        lines += [line.removeprefix(block[1]) for line in block[2].splitlines()]
    return "\n".join(lines)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script(page)], ids=lambda page: page.name
)
def test_the_blocks_of_a_page_run_as_one_script(page, tmp_path):
    path = tmp_path / f"{page.stem}_md.py"
    path.write_text(script(page), encoding="utf-8")

    done = subprocess.run([sys.executable, path], cwd=tmp_path, capture_output=True, text=True)

    if missing := re.search(
        r"^ModuleNotFoundError: No module named '(dask|ml_dtypes)'", done.stderr, re.M
    ):
        pytest.skip(f"the page needs {missing[1]}")
    assert done.returncode == 0, done.stderr


def test_the_manual_builds_and_its_reference_has_every_public_name(tmp_path):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    reference = (tmp_path / "api" / "index.html").read_text(encoding="utf-8")
    documented = re.findall(r'id="lanewise[\w.]*\.(\w+)" class="doc doc-heading"', reference)
    assert set(lw.__all__) - set(documented) == set()
