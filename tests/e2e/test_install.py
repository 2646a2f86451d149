"""`cmake --install`, then the C example built against the installed tree in each supported way."""

import os
import shlex
import subprocess

import pytest
from harness import BUILD, ROOT

EXAMPLE = ROOT / "examples" / "episode.c"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if "OPTFLEET_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("a sanitized library needs a sanitized program")
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def check_example(executable, prefix):
    environment = {**os.environ, "LD_LIBRARY_PATH": str(prefix / "lib")}
    environment["PATH"] = f"{prefix / 'bin'}:{environment['PATH']}"
    first, parent, fork = output_of(executable, env=environment).splitlines()
    assert "PASS" in first
    assert parent == fork != first


def test_pkg_config(tmp_path, prefix):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = shlex.split(output_of("pkg-config", "--cflags", "--libs", "optfleet", env=environment))
    output_of("cc", "-std=c99", "-Wall", "-pedantic", "-Werror", EXAMPLE, *flags, cwd=tmp_path)
    check_example(tmp_path / "a.out", prefix)


def test_the_cmake_package(tmp_path, prefix):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(optfleet 0.1 REQUIRED)
        foreach(kind optfleet static)
            add_executable(${{kind}} "{EXAMPLE}")
            target_link_libraries(${{kind}} optfleet::${{kind}})
        endforeach()
    """)
    output_of("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    check_example(tmp_path / "optfleet", prefix)
    check_example(tmp_path / "static", prefix)


def test_the_header_is_valid_cpp(prefix):
    header = prefix / "include" / "optfleet.h"
    assert not output_of("c++", "-fsyntax-only", "-xc++", "-Werror", f"-I{header.parent}", header)


@pytest.mark.parametrize("library", ["liboptfleet.so", "liboptfleet.a"])
def test_a_library_exports_only_its_own_names_and_needs_no_llvm(prefix, library):
    listing = output_of("nm", "--extern-only", "--defined-only", prefix / "lib" / library)
    names = [line.split()[2] for line in listing.splitlines() if len(line.split()) == 3]
    assert "optfleet_open" in names
    assert all(name.startswith("optfleet_") for name in names)
    assert "LLVM" not in output_of("nm", "--undefined-only", prefix / "lib" / library)
