"""The README's promises that need no installation."""

import re
import shlex

from support import ROOT, post, run, write_events

README = (ROOT / "README.md").read_text()
LOG = '::1 - u [01/Jan/1970:00:00:01 +0000] "GET /tag/web HTTP/1.1" 200 1 "-" "Firefox/1"\n'


def test_its_commands_run(tmp_path):
    write_events(tmp_path / "posts.jsonl", [post(2, "u", "r", "web")])
    (tmp_path / "access.log").write_text(LOG)
    commands = re.findall(r"\.venv/bin/tagreplay ((?:demo|inspect|replay).*)", README)
    assert len(commands) == 3
    for command in commands:
        assert "post" in run(*shlex.split(command), cwd=tmp_path).stdout


def test_ci_runs_its_test_command():
    [command] = re.findall(r"^python3 .*pytest$", README, re.MULTILINE)
    script = (ROOT / ".ci/run").read_text()
    assert all(part in script for part in command.split(" && "))


def test_links_lead_somewhere_and_every_page_is_listed():
    pages = list(ROOT.glob("docs/*.md"))
    assert all(f"docs/{page.name}" in README for page in pages)
    for page in [ROOT / "README.md", *pages]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), (page, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
                ]
