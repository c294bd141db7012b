"""`lightrec test`."""

from lightrec.cli.evaluation import score_run


def main(arguments: list[str]) -> None:
    score_run("test", "test", arguments)
