"""The manual's examples run, and it names everything."""

import re
import shlex
import shutil

import pytest
from manual import PAGES, examples
from support import ROOT, command

import stanreg as sr


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text(page))


def words(output):
    """Numbers differ a little between machines."""
    return re.findall(r"[A-Za-z_]{2,}", output)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_give_what_the_page_shows(page):
    found = list(examples(page))
    assert len(found) == len(blocks(page, "python"))
    for example in found:
        if (shown := example.source["output"]) is not None:
            assert words(example.printed) == words(shown), example.printed
        assert len(example.images) in (0, len(example.figures))


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_command_line_examples(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    lines = re.findall(r"(?m)^stanreg (.*)", "".join(blocks(page, "sh")))
    assert lines
    for line in lines:
        run = command(*shlex.split(line), cwd=tmp_path)
        assert run.returncode == (4 if "FAILS" in run.stdout else 0), (line, run.stderr)


def test_the_programs_shown_are_the_programs():
    shown = re.findall(r"(?s)\(\.\./(stan/\w+\.stan)\)\s+```stan\n(.*?)```", text("docs/models.md"))
    assert {ROOT / name for name, _ in shown} == set(ROOT.glob("stan/*.stan"))
    assert all(text(name).endswith(code) for name, code in shown)


def test_the_reference_has_every_public_name():
    members = [name for kind in (sr.Fit, sr.Beta) for name in dir(kind)]
    named = set(re.findall(r"`(\w+)", text("docs/reference.md")))
    assert {name for name in sr.__all__ + members if not name.startswith("_")} <= named


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", text(page)) + re.findall(r'src="([^"]+)"', text(page))
    assert [link for link in links if not (page.parent / link).exists()] == []
