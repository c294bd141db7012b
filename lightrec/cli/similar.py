"""`lightrec similar`."""

from pathlib import Path

from lightrec.cli.lists import list_parser, list_settings, write_lists
from lightrec.serving.run import load


def main(arguments: list[str]) -> None:
    parser = list_parser("similar", "Write the items most like each given one: item,similar,rank,score.")
    which = parser.add_argument_group("for which items").add_mutually_exclusive_group(required=True)
    which.add_argument("--item", action="extend", nargs="+", metavar="ID", help="these items")
    which.add_argument("--items", type=Path, metavar="FILE", help="the items in this file")
    options = parser.parse_args(arguments)
    write_lists([load(options.run).similar(options.item or options.items, **list_settings(options))], options)
