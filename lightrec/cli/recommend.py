"""`lightrec recommend`."""

import argparse
import sys

from lightrec.serving import load


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="lightrec recommend",
        description="Write each user's top unseen items as CSV: user,item,rank,score,source.",
        allow_abbrev=False,
    )
    parser.add_argument("run", metavar="RUN", help="a run folder, or a checkpoint file")
    parser.add_argument("-k", type=int, default=10, help="items per user (default: 10)")
    parser.add_argument(
        "--user", action="extend", nargs="+", metavar="ID", help="only these users (default: all users)"
    )
    options = parser.parse_args(arguments)
    for number, frame in enumerate(load(options.run).stream(options.user, options.k)):
        sys.stdout.buffer.write(frame.write_csv(include_header=number == 0).encode())  # UTF-8 under any locale
