"""`lightrec recommend`."""

from pathlib import Path

from lightrec.cli.lists import list_parser, list_settings, write_lists
from lightrec.serving.run import load


def main(arguments: list[str]) -> None:
    parser = list_parser("recommend", "Write each user's top unseen items: user,item,rank,score,source.")
    parser.add_argument("--include-seen", action="store_true", help="let a list hold the user's own items")
    parser.add_argument("--exclude-pairs", type=Path, metavar="FILE", help="users and the items that each must not get")
    parser.add_argument("--as-of", metavar="TIME", help="when the lists are for (default: the latest event's time)")
    parser.add_argument("--explain", action="store_true", help="add the column `because`")
    whom = parser.add_argument_group("for whom (default: all users)")
    named, news = whom.add_mutually_exclusive_group(), whom.add_mutually_exclusive_group()
    named.add_argument("--user", action="extend", nargs="+", metavar="ID", help="these users")
    named.add_argument("--users", type=Path, metavar="FILE", help="the users in this file")
    news.add_argument("--history", type=Path, metavar="FILE", help="further events; alone, it also names the users")
    news.add_argument("--basket", action="extend", nargs="+", metavar="ID", help="the items of a visitor without an id")
    whom.add_argument("--user-table", type=Path, metavar="FILE", help="attributes, for users without a history")
    options = parser.parse_args(arguments)
    own = ("history", "basket", "include_seen", "exclude_pairs", "as_of", "explain", "user_table")
    settings = list_settings(options) | {name: getattr(options, name) for name in own}
    write_lists(load(options.run).stream(options.user or options.users, **settings), options)
