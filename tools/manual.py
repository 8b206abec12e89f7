"""`manual.py [PAGE...]`: run the manual's examples, and write what they give into its pages.

A `text` block straight after a `python` block is what that prints. The images after either are the
figures that it draws, in order. A page's blocks share their variables.
"""

import contextlib
import io
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_EXAMPLE = re.compile(
    r"```python\n(?P<code>.*?)```\n"
    r"(?:\n```text\n(?P<output>.*?)```\n)?"
    r"(?P<images>(?:\n*<img [^\n]*>\n)*)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Example:
    source: re.Match[str]
    printed: str
    figures: list[Figure]

    @property
    def images(self) -> list[str]:
        return re.findall(r'src="([^"]+)"', self.source["images"])


def examples(page: Path) -> Iterator[Example]:
    """Each is run in turn, in an empty folder."""
    names: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for found in _EXAMPLE.finditer(page.read_text(encoding="utf-8")):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(found["code"], page.name, "exec"), names)
            printed = "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())
            yield Example(found, printed, [plt.figure(n) for n in plt.get_fignums()])
            plt.close("all")


def refresh(page: Path) -> None:
    text, replacements = page.read_text(encoding="utf-8"), []
    for example in examples(page):
        if example.source["output"] is not None:
            replacements.append((example.source.span("output"), example.printed))
        for image, figure in zip(example.images, example.figures, strict=bool(example.images)):
            figure.savefig(page.parent / image, dpi=110)
    for (start, end), printed in reversed(replacements):
        text = text[:start] + printed + text[end:]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.simplefilter("error", UserWarning)
    for each in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(each)
