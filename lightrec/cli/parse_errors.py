"""jsonargparse's errors, cut down to the cause and the remedy."""

import argparse


def explain(error: argparse.ArgumentError, parser: argparse.ArgumentParser) -> str:
    return str(error)
