"""`lightrec recommend`."""

from lightrec.cli.lists import write_lists
from lightrec.serving.run import Run
from lightrec.support.progress import stage


def main(arguments: list[str]) -> None:
    description = "Write each user's top unseen items: user,item,rank,score,source."
    with stage("Ranking"):
        write_lists("recommend", description, Run.stream, arguments)
