"""`lightrec audience`."""

from lightrec.cli.lists import write_lists
from lightrec.serving.run import Run


def main(arguments: list[str]) -> None:
    write_lists("audience", "Write each item's likeliest users: item,user,rank,score.", Run.audience, arguments)
