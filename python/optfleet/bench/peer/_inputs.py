"""Programs as LLVM 10 bitcode, which both systems read. Each is compiled once, and kept."""

import shutil
import subprocess
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optfleet_command
from optfleet import NotFoundError, ProgramError, datasets

_FLAGS = "--target=x86_64-pc-linux-gnu --sysroot=/ -fcommon -O1 -Xclang -disable-llvm-passes"
_ZLIB_EXAMPLES = Path("/usr/share/doc/zlib1g-dev/examples")

# By size.
PROGRAMS = (
    "zlib/zpipe",
    "builtin-v0/sort",
    "zlib/gun",
    "debian-v0/gsm",
    "debian-v0/bzip2",
    "debian-v0/zlib",
)


class Inputs:
    def __init__(self, prefix: Path, folder: Path, cores: int) -> None:
        self._prefix, self._folder, self._cores = prefix, folder, cores
        self._share = Path(optfleet_command.find()).parents[1] / "share" / "optfleet"
        folder.mkdir(parents=True, exist_ok=True)

    def _run(self, *command: str | Path, folder: Path) -> None:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ProgramError(f"{command[0]} failed: {' '.join(done.stderr.split())[:400]}")

    def _compile(self, target: Path, folder: Path, sources: list[str], flags: list[str]) -> None:
        tools = self._prefix / "bin"
        clang = [str(tools / "clang"), *_FLAGS.split(), "-w", "-emit-llvm", "-c", *flags]
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            parts = [Path(scratch, f"{index}.bc") for index in range(len(sources))]
            for source, part in zip(sources, parts, strict=True):
                self._run(*clang, source, "-o", part, folder=folder)
            self._run(tools / "llvm-link", *parts, "-o", "all.bc", folder=Path(scratch))
            Path(scratch, "all.bc").replace(target)

    def program(self, name: str) -> Path:
        """`name` is builtin-v0/NAME, debian-v0/NAME, zlib/EXAMPLE, or a file of such bitcode."""
        if name.endswith(".bc"):
            return Path(name).resolve(strict=True)
        origin, _, member = name.partition("/")
        target = self._folder / f"{origin}-{member}.bc"
        recipe = self._share / origin / f"{member}.toml"
        if target.exists():
            return target
        if origin == "zlib" and (_ZLIB_EXAMPLES / f"{member}.c").exists():
            self._compile(target, _ZLIB_EXAMPLES, [f"{member}.c"], [])
        elif origin in ("builtin-v0", "debian-v0") and recipe.exists():
            if origin == "debian-v0":
                datasets.install(origin)
            folder = Path(datasets.folder(origin)) if origin == "debian-v0" else recipe.parent
            manifest = tomllib.loads(recipe.read_text())
            self._compile(target, folder, manifest["sources"], manifest.get("cflags", []))
        else:
            raise NotFoundError(
                f"no program {name}; give a .bc file, a member of builtin-v0 or debian-v0, or "
                "zlib/NAME for an example of the package zlib1g-dev"
            )
        return target

    def _generate(self, seed: int) -> Path:
        target = self._folder / f"csmith-{seed}.bc"
        if not target.exists():
            found = shutil.which("csmith")
            if found is None:
                raise NotFoundError("no csmith; install csmith and libcsmith-dev")
            headers = Path(found).resolve().parents[1].glob("include/csmith*")
            with tempfile.TemporaryDirectory() as scratch:
                self._run(found, "--seed", str(seed), "-o", "a.c", folder=Path(scratch))
                self._compile(target, Path(scratch), ["a.c"], [f"-I{one}" for one in headers])
        return target

    def csmith(self, count: int) -> list[Path]:
        with ThreadPoolExecutor(self._cores) as pool:
            return list(pool.map(self._generate, range(count)))
