"""`adaptive`, with one setting, beside uniform negatives and constant mining, each at its best L2 for the set.

python benchmarks adaptive [--sets lastfm ...]
"""

import argparse
from pathlib import Path

from runs import table

# Uniform's and constant mining's, chosen on validation edges in steps of two or three times.
L2 = {
    "demo": (1e-3, 1e-3),
    "lastfm": (3e-3, 2e-2),
    "movielens-small": (3e-4, 3e-3),
    "amazon-beauty": (1e-2, 2.5e-2),
    "gowalla": (1e-4, 3e-3),
}
LARGE = ["--trainer.check_val_every_n_epoch=3", "--stopping.patience=4", "--data.validation_users=10000"]
FLAGS = {"amazon-beauty": LARGE, "gowalla": [*LARGE, "--model.encoder.float16=true"]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=L2, default=list(L2))
    parser.add_argument("--folder", type=Path, default=Path("runs/adaptive"))
    options, flags = parser.parse_known_args()
    for name in options.sets:
        uniform, constant = ({"model.l2": l2} for l2 in L2[name])
        models = {"adaptive": ["adaptive"], "constant": ["lightgcn-dns", constant], "uniform": ["lightgcn", uniform]}
        if name == "gowalla":  # far behind and slow to converge, as curriculum.py shows
            del models["uniform"]
        table(models, [f"--sets={name}", "--metric=recall@20", *FLAGS.get(name, ()), *flags], options.folder / name)
