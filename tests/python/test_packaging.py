"""Installs into empty virtual environments, with no network. Deselect with -m 'not packaging'."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
# Unoptimised, which builds in half the time.
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "-Ccmake.build-type=None"]
STEP = """
import optfleet
env = optfleet.make("llvm-autophase-ic-v0")
env.reset()
print(env.step("default<Oz>")[1], optfleet.__file__)
"""


def run(*command, cwd="/", check=True, **variables):
    environment = {name: text for name, text in os.environ.items() if "OPTFLEET" not in name}
    environment.update(variables)
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def copy_checkout(folder):
    listing = run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT, check=False)
    if listing.returncode:
        pytest.skip("this is not a git checkout")
    for name in filter(lambda name: (ROOT / name).is_file(), listing.stdout.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


def make_environment(folder):
    """It borrows this interpreter's libraries, but not its .pth files or its optfleet."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a git URL to a wheel to an environment, after which the sources are gone."""
    folder = tmp_path_factory.mktemp("full install")
    checkout = copy_checkout(tmp_path_factory.mktemp("checkout"))
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "all"]):
        run("git", *words, cwd=checkout)
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, f"git+file://{checkout}")
    shutil.rmtree(checkout)
    python = make_environment(folder / "venv")
    run(python, *PIP[1:], "install", "--ignore-installed", *OFFLINE, *folder.glob("*.whl"))
    return folder / "venv"


def test_the_package_works_outside_the_checkout(installed):
    printed = run(installed / "bin" / "python", "-c", STEP, PATH="/usr/bin:/bin").stdout
    assert printed.startswith(f"1.0 {installed}")


def test_the_command_becomes_the_real_executable(installed):
    command = installed / "bin" / "optfleet"
    with subprocess.Popen(
        [command, "up", "--workers=1", "--bind=tcp://127.0.0.1:0"], stdout=subprocess.PIPE
    ) as up:
        try:
            line = up.stdout.readline().decode()
            executable = Path(f"/proc/{up.pid}/exe").resolve()
            (endpoint,) = (word for word in line.split() if word.startswith("tcp://"))
            status = json.loads(run(command, "status", "--json", "--connect", endpoint).stdout)
            worker = Path(f"/proc/{status['workers'][0]['pid']}/exe").resolve()
        finally:
            up.terminate()
    assert up.returncode == 0
    assert executable.name == "optfleet"
    assert executable.is_relative_to(installed)
    assert worker == executable.with_name("optfleet-worker")
    assert ".symtab" not in run("readelf", "--sections", worker).stdout


def test_the_package_is_typed_and_holds_nothing_else(installed):
    (package,) = installed.glob("lib/python*/site-packages/optfleet")
    names = set(os.listdir(package))
    assert {"py.typed", "_core.pyi"} <= names
    assert not {"lib", "include"} & names


def test_a_client_needs_no_llvm(tmp_path, fleet):
    checkout = copy_checkout(tmp_path / "checkout")
    python = make_environment(tmp_path / "venv")
    install = [python, *PIP[1:], "install", "--ignore-installed", *OFFLINE, "."]
    run(*install, cwd=checkout, OPTFLEET_WORKER="OFF", OPTFLEET_LLVM=str(tmp_path))
    shutil.rmtree(checkout)
    assert not list(tmp_path.rglob("optfleet-worker"))
    printed = run(python, "-c", STEP, OPTFLEET_BROKER=fleet.endpoint).stdout
    assert printed.startswith(f"1.0 {tmp_path}")
    alone = run(python, "-c", STEP, check=False, PATH="/usr/bin:/bin")
    assert "optfleet-worker" in alone.stderr.splitlines()[-1]
