"""`lightrec table`."""

import json
import statistics
from pathlib import Path

import polars as pl
import pytest

from lightrec.metrics.paired import paired_difference
from lightrec.serving.comparison import named_metrics, scored

TABLE = "table --sets 'R&D_1=log.csv' --metric recall@3 --metric gini@3 --trainer.max_epochs 2 --out t"
MODELS = "--models popular itemknn MF=mf+negatives/constant"


def runs(model):
    return sorted(Path("t/R-D_1").glob(f"{model}-*/seed-*"))


def test_a_table_has_means_spreads_the_best_and_corrected_marks(lightrec, log):
    printed = lightrec(f"{TABLE} {MODELS} --seeds 2 --model.k [3] --stopping.monitor recall@3").out
    rows = {(row["model"], row["metric"]): row for row in pl.read_csv("t/table.csv").iter_rows(named=True)}
    recalls = [json.loads((run / "results.json").read_text())["test"]["recall@3"] for run in runs("MF")]
    assert rows["MF", "recall@3"]["mean"] == pytest.approx(statistics.mean(recalls))
    assert rows["MF", "recall@3"]["std"] == pytest.approx(statistics.stdev(recalls), abs=1e-7)
    assert "DNS" in (runs("MF")[0] / "config.yaml").read_text()

    best, popular = rows["itemknn", "recall@3"], rows["popular", "recall@3"]
    three = scored([runs(of)[0] for of in ("itemknn", "popular", "MF")], named_metrics(["recall@3"], []), "test")
    alone = paired_difference(*(of.values["recall@3"] for of in three[:2])).p
    assert best["is_best"] and best["p"] is None and 1.5 * alone < popular["p"] <= 3.001 * alone
    ginis = [row for (_, metric), row in rows.items() if metric == "gini@3"]
    assert min(ginis, key=lambda row: row["mean"])["is_best"] and all(row["p"] is None for row in ginis)
    assert printed == Path("t/table.md").read_text(encoding="utf-8")
    assert f"**{best['mean']:.4f}** ± 0.0000 " in printed and f"{popular['mean']:.4f} ± 0.0000†" in printed
    latex = Path("t/table.tex").read_text()
    assert rf"\textbf{{{best['mean']:.4f}}} $\pm$" in latex and r"R\&D\_1" in latex and latex.isascii()


def test_it_carries_on_and_fits_again_only_what_changed(lightrec, log):
    Path("mine.yaml").write_text("model: {encoder: MF}")
    command = f"{TABLE} --models popular mine=mine.yaml --seeds"
    lightrec(f"{command} 1")
    (runs("mine")[0] / "results.json").unlink()
    told = lightrec(f"{command} 2").err
    assert told.count("Fitting ") == 3 and told.count("Epoch 1/") == 1
    Path("mine.yaml").write_text("model: {encoder: MF, lr: 0.1}")
    assert lightrec(f"{command} 1").err.count("Fitting ") == 1
    log.write_text(log.read_text().replace("1700000000", "1600000000"))
    assert lightrec(f"{command} 1").err.count("Fitting ") == 2


def test_a_refit_is_finished_and_scored_on_a_given_test_file(lightrec):
    for name, text in {"log": "a x\nb x\nc y\nd w\n", "validation": "a y\nb y\n", "test": "d y\n"}.items():
        Path(f"{name}.txt").write_text(text)
    files = "--sets log.txt --data.validation_path validation.txt --data.test_path test.txt --data.format lists"
    command = f"table --models popular {files} --seeds 1 --metric recall@1 --out t --refit"
    assert "0.0000" in lightrec(f"{command} false").out and "1.0000" in lightrec(f"{command} true").out
    (refit,) = Path("t").rglob("refit.ckpt")
    results = refit.with_name("results.json")
    refit.unlink()
    results.write_text(json.dumps({key: of for key, of in json.loads(results.read_text()).items() if key != "refit"}))
    assert "1.0000" in lightrec(f"{command} true").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--models popular lightgnc", "Did you mean lightgcn"),
        ("--models popular --metric recal@3", "recal@3"),
        ("--models popular popular", "label of its own"),
        ("--models popular --seed_everything 3", "--seeds"),
        ("--models popular --sets log.csv gone.csv", "gone.csv"),
        ("--models popular --data.test_share 0", "no test edges"),
        ("--models popular random.yaml", "different splits"),
        ("--models popular --out .", "other than a table"),
    ],
)
def test_a_mistake_is_refused_before_any_fit(lightrec, log, flags, message):
    Path("random.yaml").write_text("data: {split: random}")
    assert message in lightrec.refusal(f"{TABLE} {flags}") and not Path("t").exists()
