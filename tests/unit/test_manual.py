"""The manual's links and paths resolve, and its commands parse with the real parsers."""

import pytest
from support import manual

PAGES = sorted([*manual.ROOT.glob("*.md"), *manual.ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_and_commands_hold(page):
    problems = manual.problems(page)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a](#the-lab-up-command-1) [b](page.md) [c](https://example.org/#x)", None),
        ("[a](gone.md)", "no such file"),
        ("| a |\n|---|\n| ![a](gone.png) |", "no such file"),
        ('<img src="gone.png">', "no such file"),
        ("[a](page.md#the-lab-up-command-2)", "no such heading"),
        ("`mac-update certify`, `mac-update lab up --release R` and `tox -e unit`", None),
        ("`mac-update certified`", "invalid choice"),
        ("`mac-update verify --allowed DIR`", "unrecognized arguments"),
        ("`tools/demo --backend linuxbridge`", "invalid choice"),
        ("`hil/model.py` and `hil/lab/fixes/NAME.patch`", None),
        ("`hil/gone.py`", "no such path"),
        ("`tools/gone.py`", "no such tool"),
        ("`tox -e unit,gone`", "tox.ini lacks it"),
        ("```console\n$ mac-update profile api > list  # --any\nmac-update said so\n```", None),
        ("```console\n# mac-update certify results.subunit\n```", "required: --profile"),
        ("```sh\nsudo .venv/bin/mac-update verify a \\\n  --gone\n```", "unrecognized arguments"),
        ("```sh\nmac-update lab exec -- sh -c 'mac-update verify'\n```", "required: DIR"),
    ],
)
def test_the_check_finds_what_is_broken_and_nothing_else(tmp_path, text, cause):
    page = tmp_path / "page.md"
    page.write_text(f"# The `lab up` command\n\n## The lab up command?\n\n{text}\n")
    problems = manual.problems(page)
    assert len(problems) == bool(cause)
    assert all(problem.startswith("page.md:") and cause in problem for problem in problems)
