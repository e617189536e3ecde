import json
import re
from pathlib import Path

import pytest

import accom_bayes as ab
from accom_bayes.cli import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/*.md")]


def test_the_demo_and_then_the_readmes_example(accom, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, err = accom("demo", "--json")
    assert code == 0, err
    demo = json.loads(out)
    assert "simulated" in demo["sentences"][0]
    assert "simulated" in Path(demo["page"]).read_text("utf-8")
    for row in demo["estimates"]:
        assert row["estimate"] == pytest.approx(row["planted"], abs=3.5 * row["sd"])

    (example,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.S)
    exec(example, {})
    found = ab.load("fit.nc").summary()["estimate"]
    assert found.tolist() == pytest.approx([row["estimate"] for row in demo["estimates"]])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_reference_has_every_command_and_public_name():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    commands = re.findall(r"(?m)^    (\w+)", parser().format_help())
    assert len(commands) == 13
    assert [name for name in commands if f"`accom {name}" not in text] == []
    assert [name for name in ab.__all__ if not re.search(rf"`(ab\.)?{name}\b", text)] == []
    assert all(getattr(ab, name) for name in ab.__all__)
