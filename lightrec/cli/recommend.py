"""`lightrec recommend`."""

from pathlib import Path

from lightrec.cli.lists import list_parser, list_settings, write_lists
from lightrec.serving.run import load


def main(arguments: list[str]) -> None:
    parser = list_parser("recommend", "Write each user's top unseen items: user,item,rank,score,source.")
    parser.add_argument("--include-seen", action="store_true", help="let a list hold the user's own items")
    whom = parser.add_argument_group("for whom (default: all users)").add_mutually_exclusive_group()
    whom.add_argument("--user", action="extend", nargs="+", metavar="ID", help="these users")
    whom.add_argument("--users", type=Path, metavar="FILE", help="the users in this file")
    whom.add_argument("--history", type=Path, metavar="FILE", help="the users of this log: new ones, or known ones")
    options = parser.parse_args(arguments)
    frames = load(options.run).stream(
        options.user or options.users,
        history=options.history,
        include_seen=options.include_seen,
        **list_settings(options),
    )
    write_lists(frames, options)
