"""`lightrec validate`."""

from lightrec.cli.evaluation import parser_for, score_run


def main(arguments: list[str]) -> None:
    score_run(parser_for("validate", "validation").parse_args(arguments).run, "validation")
