import shutil

import pytest

import stanreg as sr
from stanreg._engine import compiler, stanc
from stanreg._engine.compiler import find_executable, source_key
from stanreg._resources import STAN, programs


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("model {\n  #include part.stan\n}", "part.stan"),
        ('model { #include "part.stan"\n}', "part.stan"),
        ('model {\n#include "a pärt.stan"\n}', "a pärt.stan"),
        ("model {\n/* first */ #include\n<part.stan>\n}", "part.stan"),
        ("model {\n#include outer.stan\n}", "inner part.stan"),
    ],
)
@pytest.mark.parametrize("among_shipped", [False, True])
def test_the_key_follows_every_include(tmp_path, monkeypatch, program, name, among_shipped):
    if among_shipped:
        monkeypatch.setattr(stanc, "STAN", tmp_path)
    (source := tmp_path / "a.stan").write_text(program, encoding="utf-8")
    (tmp_path / "outer.stan").write_text('target += 0; #include "inner part.stan"\n')
    (part := tmp_path / name).write_text("target += 1;")
    first = source_key(source)
    source.touch()
    assert source_key(source) == first
    part.write_text("target += 2;")
    assert source_key(source) != first


def test_a_line_moved_between_includes_changes_the_key(tmp_path):
    source = tmp_path / "a.stan"
    source.write_text("transformed data {\n#include b.stan\n}\nmodel {\n#include c.stan\n}")
    keys = set()
    for b, c in [("print(1);print(2);", "print(3);"), ("print(1);", "print(2);print(3);")]:
        (tmp_path / "b.stan").write_text(b)
        (tmp_path / "c.stan").write_text(c)
        keys.add(source_key(source))
    assert len(keys) == 2


def test_a_missing_include_is_named(tmp_path):
    (source := tmp_path / "a.stan").write_text("model {\n#include absent.stan\n}")
    with pytest.raises(sr.ArgumentError, match=r"absent\.stan"):
        sr.run(source)


@pytest.mark.parametrize("name", programs())
def test_shipped_includes_are_known_without_stanc(name):
    source = programs()[name]
    assert set(stanc.evident_includes(source)) == set(stanc.included_files(source))


def test_a_precompiled_program_needs_no_toolchain_until_an_include_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(stanc, "STAN", shutil.copytree(STAN, tmp_path / "stan"))
    monkeypatch.setattr(compiler, "PRECOMPILED", tmp_path / "precompiled")
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("STANREG_NO_DOWNLOAD", "1")
    for variable in ("HOME", "STANREG_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path))
    source = next(
        path for path in (stanc.STAN / "tuned").glob("*.stan") if "#include" in path.read_text()
    )
    (entry := compiler.PRECOMPILED / source_key(source)).mkdir(parents=True)
    (entry / "model").write_text("an executable")
    compiler.seal(entry)
    assert compiler.executables([source]) == [entry / "model"]
    with stanc.evident_includes(source)[-1].open("a") as include:
        include.write("// an edit\n")
    assert find_executable(source) is None
