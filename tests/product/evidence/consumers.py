"""Reads a review in `out` with other people's libraries, and prints the SARIF's errors, warnings and notes."""

import json
import re
import sys
import tomllib
from pathlib import Path

import jsonschema
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from sarif import loader

top = Path(sys.argv[1])
policy, report = (
    jsonschema.Draft202012Validator(json.loads(Path(f"{name}.schema").read_text())) for name in ("policy", "report")
)
for stored in (Path("out/report.json"), top / "tests/product/stored/report-1.json"):
    report.validate(json.loads(stored.read_text()))
assert not report.is_valid({"format_version": 1})

example = re.sub(r"(?m)^#([a-z\[])", r"\1", (top / "examples/policy.toml").read_text())
policy.validate(json.loads(json.dumps(tomllib.loads(example), default=str)))
assert not policy.is_valid({"version": 1, "fail_on": "note"})

problem = JsonStrictValidator(SchemaVersion.V1_6).validate_str(Path("out/sbom.cdx.json").read_text())
assert problem is None, problem

issues = loader.load_sarif_file("out/report.sarif").get_report()
print(*(issues.get_issue_count_for_severity(level) for level in ("error", "warning", "note")))
