"""`python benchmarks` lists the benchmarks, and `python benchmarks NAME [FLAG ...]` runs one."""

import ast
import runpy
import sys
from pathlib import Path

texts = {file: file.read_text() for file in sorted(Path(__file__).parent.glob("[!_]*.py"))}
scripts = {file.stem: file for file, text in texts.items() if 'if __name__ == "__main__":' in text}
name = sys.argv[1] if sys.argv[1:] else None
if name in scripts:
    del sys.argv[1]
    runpy.run_path(str(scripts[name]), run_name="__main__")
else:
    print("usage: python benchmarks NAME [FLAG ...]\n")
    print("Most need the named sets: set LIGHTREC_DATA, or let them download.\n")
    for stem, file in scripts.items():
        print(f"  {stem:<12}", ast.get_docstring(ast.parse(texts[file])).splitlines()[0])
    if name not in (None, "-h", "--help"):
        sys.exit(f"There is no benchmark {name!r}.")
