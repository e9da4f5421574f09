"""The manual's examples run, its links lead somewhere, and it covers all that is public."""

import inspect
import re
import runpy
import shlex
import tomllib
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

import polars_seq as ps
from polars_seq.cli.arguments import build_parser
from polars_seq.describe import expressions
from polars_seq.measures.catalogue import MEASURES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
COMMANDS = ("assign", "cluster", "demo", "describe", "deviants", "joint", "sql")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page, language):
    """Return a page's blocks of code, padded so that a traceback gives the page's line numbers."""
    text = read(page)
    found = (block for block in FENCED.finditer(text) if block[1] == language)
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in found]


def prose(page):
    return FENCED.sub("", read(page))


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    """Return the headings as GitHub spells them in links."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(part) for line in lines for part in line.split(" && ") if part]


def pages(keep=lambda page: True):
    return pytest.mark.parametrize(
        "page", [*filter(keep, PAGES)], ids=lambda page: page.relative_to(ROOT).as_posix()
    )


@pages(lambda page: blocks(page, "python"))
def test_python_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    with mock.patch.dict(MEASURES):  # A page may register a measure.
        for block in blocks(page, "python"):
            exec(compile(block, str(page), "exec"), namespace)
    assert namespace["ps"] is ps
    printed = capsys.readouterr().out
    assert [shown for shown in map(str.strip, blocks(page, "text")) if shown not in printed] == []


def test_commands_parse():
    ours = [words[1:] for page in PAGES for words in commands(page) if words[0] == "polars-seq"]
    shown = {build_parser().parse_args(arguments).command for arguments in ours}
    assert shown == set(COMMANDS)


def test_options_in_the_text_exist(capsys):
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            build_parser().parse_args([command, "--help"])
    option = re.compile(r"--[a-z][a-z-]*")
    assert set(option.findall(read(DOCS / "reports.md"))) <= set(
        option.findall(capsys.readouterr().out)
    )


def test_the_readme_runs_the_same_tests_as_ci():
    assert shlex.split(read(ROOT / ".ci" / "run").splitlines()[-1]) in commands(ROOT / "README.md")


@pages()
def test_links_and_pictures_resolve(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_page_is_in_the_readme_and_every_picture_on_a_page():
    written = [page for page in DOCS.glob("*.md") if "{include}" not in read(page)]
    assert {f"docs/{page.name}" for page in written} <= set(links(ROOT / "README.md"))
    shown = {Path(link).name for page in PAGES for link in links(page)}
    assert {picture.name for picture in DOCS.glob("images/*.png")} <= shown


def test_the_gallery_has_a_picture_of_every_chart():
    pictured = re.findall(r"`plot\.(\w+)\(\)`[^|]*!\[", read(DOCS / "gallery.md"))
    assert sorted(set(pictured)) == sorted(ps.plots.__all__)


def test_the_counterparts_of_r_functions_exist():
    tables = read(DOCS / "from-traminer.md").split("## Functions")[1].split("## Not covered")[0]
    cells = " ".join(re.findall(r"^\|[^|]*\|(.*)\|$", tables, re.MULTILINE))
    named = re.findall(r"(?<!\()`(?:(plot|expr)\.)?(\w+)[`(]", cells)
    modules = {"": ps, "plot": ps.plots, "expr": expressions}
    assert len(named) > 80
    assert [name for kind, name in named if name not in modules[kind].__all__] == []


def public_calls():
    """Return each public function and class under the name by which users call it."""
    methods = dir(pl.DataFrame().seq)
    modules = {"df.seq.plot": ps.plots, "expr.seq": ps.expressions, "ps.datasets": ps.datasets}
    calls = {f"{owner}.{n}": getattr(m, n) for owner, m in modules.items() for n in m.__all__}
    for name in ps.__all__:
        if not inspect.ismodule(item := getattr(ps, name)):
            calls[f"{'df.seq' if name in methods else 'ps'}.{name}"] = item
    return calls


def test_every_public_name_has_one_api_entry():
    text = "".join(map(read, DOCS.glob("api/*.md")))
    assert sorted(re.findall(r"^\.\. auto\w+:: (.*)", text, re.MULTILINE)) == sorted(public_calls())


def test_a_returns_section_begins_with_a_type():
    """Or else the site takes its first words for one."""
    docstrings = "".join(inspect.getdoc(item) for item in public_calls().values())
    first_lines = re.findall(r"^Returns\n-+\n(.*)", docstrings, re.MULTILINE)
    assert first_lines
    assert [line for line in first_lines if not re.fullmatch(r"[\w.]+", line)] == []


def test_the_typed_namespace_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "write_chains_stub.py"))
    assert read(script["STUB"]) == script["stub"](), "Run scripts/write_chains_stub.py."


def test_the_citation_and_the_changelog_have_this_version():
    version = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["version"]
    assert f"\nversion: {version}\n" in read(ROOT / "CITATION.cff")
    assert ps.__version__ == version
    assert f"\n## {version}" in read(ROOT / "CHANGELOG.md")
