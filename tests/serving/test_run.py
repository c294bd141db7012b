import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest
import torch

from lightrec import load
from lightrec.errors import LightrecWarning

BRIEFLY = "--config lightgcn --data.path log.csv --trainer.max_epochs 2"


def write(name, pairs):
    Path(name).write_text("user,item\n" + "".join(f"{user},{item}\n" for user, item in pairs))


def test_recall_recomputed_from_the_output_is_the_reported_one(lightrec, log):
    rows = [line.split(",")[:2] for line in log.read_text().splitlines()[1:]]
    write("test.csv", held_out := rows[::3])
    write("log.csv", [row for row in rows if row not in held_out])
    results = lightrec.fit(f"{BRIEFLY} --data.test_path test.csv --model.k [5] --stopping.monitor recall@5")
    listed = {(row["user"], row["item"]) for row in lightrec("recommend run -k 5").rows}
    users = {user for user, _ in held_out}
    recall = mean(mean((user, item) in listed for owner, item in held_out if owner == user) for user in users)
    assert 0 < recall < 1 and recall == pytest.approx(results["test"]["recall@5"], abs=1e-12)


def test_everything_in_the_log_is_hidden_and_ranks_start_at_one(lightrec, log):
    lightrec.fit(BRIEFLY)
    outcome = lightrec("recommend run -k 99")
    logged = {tuple(line.split(",")[:2]) for line in log.read_text().splitlines()}
    assert outcome.out.startswith("user,item,rank,score,source\n") and len(outcome.rows) == 30 * (36 - 8)
    assert not logged & {(row["user"], row["item"]) for row in outcome.rows}
    first = outcome.rows[:28]
    assert [int(row["rank"]) for row in first] == list(range(1, 29))
    assert first == sorted(first, key=lambda row: -float(row["score"]))


@pytest.mark.filterwarnings("ignore:1 user with every item")
def test_short_lists_stay_short(lightrec):
    write("log.csv", ["ax", "ay", "bx", "by", "bz"])
    lightrec.fit(f"{BRIEFLY} --data.split none")
    assert [(row["user"], row["item"]) for row in lightrec("recommend run").rows] == [("a", "z")]
    assert load("run").recommend(["b"]).is_empty() and load("run").recommend([]).is_empty()


def test_ids_are_never_confused_with_rows(lightrec):
    write("log.csv", [(20, 300), (20, 1), (0, 1), (0, 0), (1, 0), (1, 1)])
    lightrec.fit(f"{BRIEFLY} --data.split none")
    Path("log.csv").unlink()
    outcome = lightrec("recommend run --user 1 2 --user 20")
    assert [(row["user"], row["item"], row["source"]) for row in outcome.rows] == [
        ("1", "300", "model"),
        *(("2", item, "popular") for item in ("1", "0", "300")),
        ("20", "0", "model"),
    ]
    assert "1 unknown user, such as '2'" in outcome.err
    assert load("run").recommend([1]).equals(load("run").recommend("1"))
    with pytest.warns(LightrecWarning, match="2 unknown users"):
        load("run").recommend(["01", "2"])


def test_a_user_known_only_from_the_test_file_gets_popular_items(lightrec):
    write("log.csv", ["ax", "ay", "bx", "dz"])
    write("test.csv", ["cx"])
    lightrec.fit(f"{BRIEFLY} --data.split none --data.test_path test.csv")
    assert load("run").recommend(["c"], k=1).rows() == [("c", "x", 1, 2.0, "popular")]


def test_a_reader_that_leaves_early_ends_the_output_quietly(lightrec):
    lightrec.fit("--config popular --data.name demo")
    command = f"{sys.executable} -m lightrec recommend run -k 500 | head -1"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("user,item,rank,score,source\n", "")


def test_a_run_that_cannot_be_opened_says_why(lightrec, log):
    assert "run does not exist" in lightrec.refusal("recommend run")
    assert "has no best.ckpt" in lightrec.refusal("recommend .")
    lightrec.fit(BRIEFLY)
    assert "k must be 1 or more" in lightrec.refusal("recommend run -k 0")
    best = Path("run/best.ckpt")
    contents = torch.load(best, weights_only=True)

    best.write_bytes(best.read_bytes()[:999])
    assert "is damaged" in lightrec.refusal("recommend run")

    contents["lightrec"]["parts"]["scorer"] = {
        "plugin": "mkdir",
        "kind": "scorer",
        "module": "os",
        "settings": {"path": "executed"},
    }
    torch.save(contents, best)
    assert "os.mkdir is not a subclass of lightrec.Scorer" in lightrec.refusal("recommend run")
    assert not Path("executed").exists()

    contents["lightrec"]["format_version"] += 1
    torch.save(contents, best)
    assert "Upgrade lightrec" in lightrec.refusal("recommend run")
