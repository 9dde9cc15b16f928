import json
import re
import tomllib

import jsonschema
import pytest
import yaml

from scripts.generate import NAMES, generated, public_names
from tests.lab import ROOT
from tests.replies import DECISION


def test_no_public_name_flag_route_or_key_has_gone():
    assert set(NAMES.read_text().splitlines()) - public_names() == set()


def test_the_generated_files_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "run: make generate"


def test_real_files_fit_their_schemas(lab, council):
    def check(data, name):
        jsonschema.validate(data, json.loads((ROOT / f"schemas/{name}.json").read_text()))

    for path in [*ROOT.glob("examples/*/decision.yaml"), ROOT / "configs/starter_decision.yaml"]:
        check(yaml.safe_load(path.read_text()), "decision")
    check({"question": "Which?", "options": ["a", "b"], "constraints": "Cheap."}, "decision")
    check(tomllib.loads((ROOT / "configs/presets/general.toml").read_text()) | lab.config(), "config")
    check(council("run", lab.write("d.json", DECISION), "--config", lab.config_file(), "--json").json, "council-result")
    with pytest.raises(jsonschema.ValidationError):
        check({"question": "Which?", "optoins": []}, "decision")


def test_the_manuals_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            if not target.exists() or (
                anchor and anchor not in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)
            ):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
