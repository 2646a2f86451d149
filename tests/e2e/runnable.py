"""Small runnable programs for the tests of run time. Each is bounded in itself."""

import json

HEADERS = "".join(
    f"#include <{name}.h>\n" for name in ("signal", "stdio", "stdlib", "string", "unistd")
)

# The first instcombine, or any -O level, folds this to 1. Until then it is lowered to 0.
OPTIMISED = "static int optimised(void) { int one = 1; return __builtin_constant_p(one); }\n"
BREAKS = "function(sroa,instcombine<no-verify-fixpoint>)"


def program(folder, body, name="program", before="", **manifest):
    """Writes a manifest whose `main` has this body, which may ask whether it is `optimised()`."""
    source = f"{HEADERS}{OPTIMISED}{before}\nint main(int argc, char **argv) {{\n{body}\n}}\n"
    (folder / f"{name}.c").write_text(source)
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in manifest.items() if key != "env"]
    lines += [
        f"env.{key} = {json.dumps(value)}\n" for key, value in manifest.get("env", {}).items()
    ]
    path = folder / f"{name}.toml"
    path.write_text(f'sources = ["{name}.c"]\n' + "".join(lines))
    return path


def note(path, text="x"):
    """C that appends to a file outside the run's folder."""
    return f'{{ FILE *f = fopen("{path}", "a"); fputs("{text}", f); fclose(f); }}'
