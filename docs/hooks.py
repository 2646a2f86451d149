"""MkDocs hooks that add the top folder's pages, and generate the command and C references."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
TOP_PAGES = ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")
HEADERS = ("client/include", "common/include")

# What a header needs for the compiler, and a reader does not.
BOILERPLATE = re.compile(r'^(#.*|extern "C" \{|\})\n', re.MULTILINE)
SECTION = re.compile(r"// -{4} (.+?) -+")


def describe_command(*words: str) -> Iterator[str]:
    """Yields the help of a command, and then that of each command under it."""
    executable = Path(os.environ.get("OPTFLEET_BUILD", ROOT / "build"), "bin", "optfleet")
    text = subprocess.check_output([executable, *words, "--help"], text=True)
    yield f"{'#' * max(len(words) + 1, 2)} {' '.join(('optfleet', *words))}"
    yield f"```text\n{text}```"
    for name in re.findall(r"^  (\w+)", text.partition("\ncommands:\n")[2], re.MULTILINE):
        yield from describe_command(*words, name)


def describe_header(path: Path, folder: Path) -> Iterator[str]:
    """Yields each group of declarations as code, after the comment above it as prose."""
    yield f"## `<{path.relative_to(folder)}>`"
    opening, _, rest = path.read_text().partition("#ifndef")
    yield f"```text\n{re.sub(r'(?m)^// ?', '', opening)}```"  # its columns are aligned
    body = BOILERPLATE.sub("", rest.partition("\n")[2])
    # A blank line inside a struct is followed by an indented one.
    for group in re.split(r"\n\n+(?! )", body.strip()):
        if section := SECTION.fullmatch(group):
            yield f"### {section[1]}"
            continue
        for comment, code in re.findall(r"((?:^//.*\n)*)((?:^(?!//).*\n)+)", group + "\n", re.M):
            prose = re.sub(r"(?m)^// ?", "", comment)
            # Outside backticks, Markdown would take default<Oz> for a tag.
            yield re.sub(r"(`.*?`)|<", lambda found: found[1] or "&lt;", prose)
            yield f"```c\n{code}```"
        yield "---"


def describe_headers() -> Iterator[str]:
    """Yields every public header, the main one first."""
    for folder in (ROOT / name for name in HEADERS):
        for path in sorted(folder.rglob("*.h"), key=str):
            yield from describe_header(path, folder)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds the pages that live outside docs/."""
    for name in TOP_PAGES:
        text = (ROOT / name).read_text().replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Points links at those pages, and replaces the markers of generated text."""
    for name in TOP_PAGES:
        markdown = markdown.replace(f"../{name}", name)
    generators = {"<!-- commands -->": describe_command, "<!-- headers -->": describe_headers}
    for marker, generate in generators.items():
        if marker in markdown:
            markdown = markdown.replace(marker, "\n\n".join(generate()))
    return markdown
