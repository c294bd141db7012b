"""`lightrec similar`."""

from lightrec.cli.lists import write_lists
from lightrec.serving.run import Run


def main(arguments: list[str]) -> None:
    write_lists("similar", "Write the items most like each given one: item,similar,rank,score.", Run.similar, arguments)
