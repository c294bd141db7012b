import os
import subprocess
import sys
from pathlib import Path

COMMANDS = """
import sys
from lightrec.cli import main
for command in sys.argv[1:]:
    assert main(command.split()) == 0
"""


def test_an_ascii_locale_changes_no_list(lightrec, log):
    text = log.read_text().replace("u1,", "Zoë,").replace("\nu2,", "\n李,").replace(",i", ",é")
    log.write_text(text.replace("user,étem", "Käufer 🛒,item"), encoding="utf-8")
    Path("a.yaml").write_text("data: {path: log.csv, user_column: Käufer 🛒}", encoding="utf-8")
    Path("names.csv").write_text("id,title\né1,Amélie\n", encoding="utf-8")
    Path("users.txt").write_text("Zoë\n李\n", encoding="utf-8")
    fit, lists = "fit --config rp3beta --config a.yaml --out", "recommend --item-names names.csv --users users.txt"
    lightrec(f"{fit} here --report false")

    commands = [f"{fit} there", "fit --resume there", "compare here there", "report there", f"{lists} there"]
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([sys.executable, "-c", COMMANDS, *commands], env=ascii_locale, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    expected = lightrec(f"{lists} here").out
    assert "Amélie" in expected and "李" in expected and done.stdout.decode().endswith(expected)
