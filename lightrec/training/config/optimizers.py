"""A config's optimiser and scheduler, in each of the ways that LightningCLI's users spell them."""

import pkgutil
import re

from jsonargparse import ArgumentParser, Namespace

from lightrec.errors import require
from lightrec.plugin.factories import is_factory_class

TOP_LEVEL_KEYS = ("optimizer", "lr_scheduler")
_SHARED = ("lr", "weight_decay")


def respelt(flag: str) -> str:
    """Under the one name that a setting has in a saved config.

    >>> respelt("--optimizer.momentum=0.9"), respelt("--model.optimizer.init_args.lr")
    ('--model.optimizer.momentum=0.9', '--model.lr')
    """
    flag = re.sub(rf"^--(?=({'|'.join(TOP_LEVEL_KEYS)})\b)", "--model.", flag)
    return re.sub(rf"^--model\.optimizer(\.init_args)?\.(?=({'|'.join(_SHARED)})(=|$))", "--model.", flag)


def with_one_plateau(arguments: list[str]) -> list[str]:
    """Two classes are named ReduceLROnPlateau: Lightning's, which needs a monitor, and torch's, which takes none."""
    has_monitor = any(re.search(r"lr_scheduler.*monitor", argument) for argument in arguments)
    home = "lightning.pytorch.cli" if has_monitor else "torch.optim.lr_scheduler"
    return [re.sub(r"(?<![\w.])ReduceLROnPlateau\b", rf"{home}.\g<0>", argument) for argument in arguments]


def settle(config: Namespace, parser: ArgumentParser, arguments: list[str]) -> None:
    """Refuse any class or function of another kind before it is called, and give each setting one owner."""
    for name in TOP_LEVEL_KEYS:
        value = config.model[name]
        named = pkgutil.resolve_name(value.class_path) if isinstance(value, Namespace) else value
        is_safe = isinstance(named, str | None) or is_factory_class(named)
        require(is_safe, f"model.{name} must name a class of torch.optim, or a subclass of one.")
    if isinstance(optimizer := config.model.optimizer, Namespace):
        # Only what was given: the optimiser's own defaults would silently beat model.lr and the like.
        given = parser.parse_args(arguments, namespace=parser.get_defaults(), defaults=False)
        optimizer.init_args = given.model.optimizer.get("init_args") or Namespace()
        flags = {argument.partition("=")[0] for argument in arguments}
        for name in _SHARED:
            if (own := optimizer.init_args.pop(name)) is not None and f"--model.{name}" not in flags:
                config.model[name] = own
