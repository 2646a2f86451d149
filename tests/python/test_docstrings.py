"""Every public function and class has a docstring, from which the reference is generated."""

import ast
import re
from pathlib import Path

import pytest

import optfleet

PACKAGE = Path(optfleet.__file__).parent
HEADERS = sorted(Path(__file__).parents[2].glob("*/include/**/*.h"))


def definitions(node, prefix=""):
    """Public functions, classes and their members. A setter or an overload is not one more."""
    for child in node.body:
        if isinstance(child, ast.FunctionDef | ast.ClassDef) and not child.name.startswith("_"):
            if not re.search(
                r"overload|\.setter", " ".join(map(ast.unparse, child.decorator_list))
            ):
                yield prefix + child.name, child
            if isinstance(child, ast.ClassDef):
                yield from definitions(child, f"{prefix}{child.name}.")


def undocumented(path):
    """Of a private module, only what its package exports counts."""
    package = path.with_name("__init__.py")
    exported = re.findall(r'"(\w+)"', package.read_text()) if package.exists() else []
    return [
        f"{path.relative_to(PACKAGE)}: {name}"
        for name, node in definitions(ast.parse(path.read_text()))
        if not ast.get_docstring(node)
        and (not re.match("_[a-z]", path.name) or name.partition(".")[0] in exported)
    ]


def test_public_python_names_have_docstrings():
    modules = [
        path
        for path in PACKAGE.rglob("*.py")
        if "bench" not in path.with_suffix("").relative_to(PACKAGE).parts
    ]
    assert modules
    assert [name for path in modules for name in undocumented(path)] == []


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_public_c_functions_have_comments(header):
    bare = r"^(?!//).*\n(?:const )?(?!typedef)\w+ \**(optfleet_\w+)\("
    assert re.findall(f"(?={bare})", header.read_text(), re.MULTILINE) == []
