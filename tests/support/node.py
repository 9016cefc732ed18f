"""Runs Node, and installs the TypeScript client as its users do."""

import os
import shutil
import subprocess

from tests.support.services import require_program
from tests.support.shared import ROOT, unavailable


def package(relative):
    if not (ROOT / relative / "node_modules").is_dir():
        unavailable(f"{relative} has no node_modules. `make test` installs them, if npm is on PATH")
    return ROOT / relative


def run(program, *arguments, cwd, **environment):
    command = [require_program(program), *map(str, arguments)]
    env = os.environ | {"npm_config_update_notifier": "false"} | environment
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def project_with_the_client(folder):
    """Packs the client, and installs it in a new project, with no access to a registry."""
    shutil.rmtree(package("client-js") / "dist", ignore_errors=True)
    run("npm", "pack", "--pack-destination", folder, cwd=package("client-js"))
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", "--no-audit", *folder.glob("*.tgz"), cwd=folder)
    return folder
