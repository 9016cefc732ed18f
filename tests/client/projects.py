"""Real git repositories with receipts, and ways to run the client on them."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CLIENT_SOURCE = REPOSITORY / "client" / "src"

# Bash starts many times faster than Python, and most tests care only about the exit code.
PASSES = "bash pass.sh"
FAILS = "bash fail.sh"


def receipt_text(*commands, confidence="0.9", verdict="improvement", change_class=None):
    lines = ["# A change", "", "### How measured", "", "```bash", *commands, "```", ""]
    lines += ["## Verdict", "", f"`{verdict}`", "", "## Confidence", "", confidence, ""]
    lines += ["## change_class", "", change_class, ""] if change_class else []
    return "\n".join(lines)


def run_python(*arguments, cwd=None, env=None):
    env = os.environ | {"PYTHONPATH": str(CLIENT_SOURCE)} | (env or {})
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)


class Project:
    """A checkout on `main`. What counts as merged is wherever `origin/main` points."""

    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "--quiet", "--initial-branch=main")
        self.write("pass.sh", "exit 0\n")
        self.write("fail.sh", "echo 'expected 3, got 4'; exit 1\n")
        self.write("tests/test_old.py", "def test_old():\n    pass\n")
        self.merge()

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return name

    def receipt(self, receipt_id, *commands, **fields):
        return self.write(f"receipts/{receipt_id}.md", receipt_text(*commands, **fields))

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change")

    def merge(self):
        self.commit()
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")

    def merged(self, receipt_id, *commands, **fields):
        name = self.receipt(receipt_id, *commands, **fields)
        self.merge()
        return name
