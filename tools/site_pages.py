"""MkDocs hooks: the README as the front page, a reference from the docstrings, and the files
outside docs/ that pages link to."""

import inspect
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files

import stanreg as sr

ROOT = Path(__file__).parents[1]
_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#]+")
_IMAGE = re.compile(r'<img src="([^"]+)"(?: width="(\d+)")? alt="([^"]*)">')
_STYLE = ".md-grid { max-width: 76rem } .md-typeset td code { word-break: normal }"
_RETURNED = ["stanreg._post.compare.loo.Loo", "stanreg.sklearn"]


def on_files(files: Files, config: Any) -> Files:
    waiting = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
    for source in waiting:  # it grows as links lead out of docs/
        if old := files.get_file_from_path(_place(source)):
            files.remove(old)
        text = source.read_text("utf-8")
        if source.suffix == ".md":
            text = _as_on_github(_linked(text, source, waiting))
        else:
            text = f"# {source.name}\n\n````{source.suffix[1:]}\n{text}\n````\n"
        files.append(File.generated(config, _place(source), content=text))
    files.append(File.generated(config, "wide.css", content=_STYLE))
    files.append(File.generated(config, "docstrings.md", content=_reference()))
    return files


def _linked(text: str, page: Path, waiting: list[Path]) -> str:
    """A link that leads nowhere stays, for MkDocs to refuse."""

    def placed(link: re.Match[str]) -> str:
        if not (target := (page.parent / link[0]).resolve()).is_file():
            return link[0]
        if target not in waiting and ROOT / "docs" not in target.parents:
            waiting.append(target)
        return _place(target)

    text = _IMAGE.sub(lambda found: f"![{found[3]}]({found[1]}){{width={found[2] or 720}}}", text)
    return _LINK.sub(placed, text)


def _as_on_github(text: str) -> str:
    """With its formulas set, and without the backslash that a bar in a table's code needs there."""
    text = re.sub(r"(?s)\$\$(.*?)\$\$", lambda tex: convert(tex[1], display="block"), text)
    return re.sub(r"`[^`\n]*`", lambda code: code[0].replace(r"\|", "|"), text)


def _place(file: Path) -> str:
    """All pages lie side by side."""
    if ROOT / "docs" in file.parents:
        return file.relative_to(ROOT / "docs").as_posix()
    name = "-".join(file.relative_to(ROOT).parts).removesuffix(".md")
    return "index.md" if name == "README" else f"{name}.md"


def _reference() -> str:
    public = [getattr(sr, name) for name in sorted(sr.__all__, key=str.lower) if name[0] != "_"]
    paths = [
        each.__name__ if inspect.ismodule(each) else f"{each.__module__}.{each.__name__}"
        for each in public
    ]
    return "# Every function and class\n\n" + "".join(f"::: {p}\n\n" for p in paths + _RETURNED)
