"""Builds 12 changes from published packages: 8 undo a real bug fix, and 4 are harmless.

`python -m benchmarks.real_changes FOLDER` makes a git repository for each, and beside it the prompt of one plain
review call. Review each with `council refute --repo FOLDER/case-N --diff main --task case-N --allow-run`.
No name or message tells the kind.
"""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.trees import git

# The package, its version before and after the change, and the files that change. A step back undoes a fix.
REGRESSIONS = [
    ("h11", "0.16.0", "0.15.0", ["h11/_readers.py"]),
    ("jinja2", "3.1.6", "3.1.5", ["jinja2/filters.py"]),
    ("werkzeug", "3.0.6", "3.0.5", ["werkzeug/formparser.py", "werkzeug/sansio/multipart.py"]),
    ("urllib3", "2.0.6", "2.0.5", ["urllib3/util/retry.py"]),
    ("filelock", "3.15.4", "3.15.3", ["filelock/_api.py"]),
    ("marshmallow", "3.21.3", "3.21.2", ["marshmallow/schema.py"]),
    ("pyjwt", "2.10.1", "2.10.0", ["jwt/api_jwt.py"]),
    ("python-slugify", "8.0.4", "8.0.3", ["slugify/special.py"]),
]
HARMLESS = [
    ("cachetools", "5.5.1", "5.5.2", ["cachetools/__init__.py", "cachetools/_decorators.py"]),
    ("tomli", "2.0.1", "2.0.2", ["tomli/_parser.py"]),
    ("blinker", "1.8.1", "1.8.2", ["blinker/base.py"]),
    ("humanize", "4.12.1", "4.12.2", ["humanize/time.py"]),
]
PLAIN = """Review this pull request. Report each real defect that it brings in, \
with its severity (critical, high, med or low).
End with a line that is exactly `BLOCK` if any is med or above, and otherwise `PASS`.

```diff
{}```
"""


def download(package, version, folder):
    flags = ["--quiet", "--no-deps", "--no-compile", "--only-binary", ":all:", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, f"{package}=={version}"], check=True)


def build(repo, package, before, after, files):
    top = Path(files[0]).parts[0]
    with TemporaryDirectory() as old, TemporaryDirectory() as new:
        download(package, before, old)
        download(package, after, new)
        shutil.copytree(Path(old, top), repo / top, ignore=shutil.ignore_patterns("tests"))
        git(repo, "init", "-q", "-b", "main")
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", "Start")
        git(repo, "switch", "-qc", "change")
        for name in files:
            shutil.copyfile(Path(new, name), repo / name)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", f"Tidy {Path(files[0]).name}")
    repo.with_suffix(".prompt").write_text(PLAIN.format(git(repo, "diff", "main").decode()))


if __name__ == "__main__":
    cases = random.Random(17).sample([*REGRESSIONS, *HARMLESS], k=len(REGRESSIONS) + len(HARMLESS))
    for number, case in enumerate(cases, 1):
        build(Path(sys.argv[1], f"case-{number}"), *case)
        print(json.dumps({"case": number, "package": case[0], "undoes_a_fix": case in REGRESSIONS}))
