"""`lightrec recommend`."""

from lightrec.cli.lists import write_lists
from lightrec.serving.run import Run


def main(arguments: list[str]) -> None:
    write_lists("recommend", "Write each user's top unseen items: user,item,rank,score,source.", Run.stream, arguments)
