"""`lightrec rerank`."""

from lightrec.cli.lists import write_lists
from lightrec.serving.run import Run


def main(arguments: list[str]) -> None:
    write_lists("rerank", "Write all the given items in a user's order: user,item,rank,score.", Run.rerank, arguments)
