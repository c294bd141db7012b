"""From the arguments of `lightrec fit` to a trainer, a model and data, on LightningCLI."""

import argparse
import copy
import inspect
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import Namespace
from jsonargparse.typing import PositiveFloat, register_type
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import DeviceStatsMonitor, EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.strategies import StrategyRegistry
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import PROTOCOL
from lightrec.data.events import Part
from lightrec.errors import LightrecError, require
from lightrec.module import Recommender
from lightrec.plugin import registry
from lightrec.storage import checkpoint, folder
from lightrec.storage.secrets import without_secrets
from lightrec.tracking.wandb_log import Wandb, WandbLog
from lightrec.training.config import optimizers
from lightrec.training.config.arguments import config_arguments, presets
from lightrec.training.config.parse_errors import explain
from lightrec.training.config.yaml_files import read_yaml
from lightrec.training.fitting import Fit
from lightrec.training.optimizer_monitor import OptimizerMonitor
from lightrec.training.progress_bar import EpochProgress
from lightrec.training.recorder import Recorder, Stopping
from lightrec.training.sharding.strategy import ShardedStrategy

register_type(torch.device, fail_already_registered=False)  # or a saved config would lose a callback's device
StrategyRegistry.register("sharded", ShardedStrategy, override=True)

# As the parser's own defaults, these would hand theirs on: any sampler that replaced Uniform would get its count.
_DEFAULT_PARTS = (
    "--model.scorer=lightrec.scorers.Dot",
    "--model.loss=lightrec.losses.BPR",
    "--model.sampler=lightrec.samplers.Uniform",
)
_DEFAULTS = {
    "data.protocol": PROTOCOL,
    "trainer.accelerator": "cpu",
    "trainer.devices": 1,
    "trainer.max_epochs": 200,
    "trainer.logger": False,
    "trainer.num_sanity_val_steps": 0,
    "trainer.enable_model_summary": False,
}
_NOT_IN_REFIT = (EarlyStopping, ModelCheckpoint, LearningRateMonitor, DeviceStatsMonitor)
_TRAINING_SHARE = 0.75  # of time_budget; the rest is for choosing, scoring and the report
PATH_KEYS: dict[str, Part] = {"data.path": "train", "data.validation_path": "validation", "data.test_path": "test"}
_TABLE_KEYS = ("data.items_path", "data.users_path", "data.test_items")
# These would change what a step, an epoch or the best score means. The data itself is checked against the checkpoint.
_FIXED_ON_RESUME = (
    *("seed_everything", "model", "init_from", "data.batch_size", "data.sampling", "data.validation_users"),
    *("data.protocol", "stopping.monitor", "trainer.accumulate_grad_batches", "trainer.limit_train_batches"),
)


def build(arguments: list[str], is_saved: bool = False) -> "FitCLI":
    """The trainer, model and data that these arguments describe. Saved ones, like a run, may be someone else's."""
    early = argparse.ArgumentParser(prog="lightrec fit", add_help=False, allow_abbrev=False)
    early.add_argument("-c", "--config", action="append", default=[])
    _add_folder_arguments(early)
    options, flags = early.parse_known_args(arguments)
    conditions = [flag for flag in flags if flag.split("=")[0] == "--data.where"]
    require(len(conditions) < 2, "Only one --data.where can hold. Join the conditions with AND.")
    if "" not in sys.path and not (options.resume or is_saved):  # the files beside someone's run may be theirs too
        sys.path.append("")  # for a class path to a file in the current folder
    registry.installed()  # once a plugin is imported, the parser knows its name

    configs = options.config
    if options.resume:
        require(not options.out, "--resume carries on in the run's own folder, so it takes no --out.")
        saved = options.resume / folder.CONFIG
        require(saved.is_file(), f"{options.resume} has no {folder.CONFIG}. Give a folder that `lightrec fit` made.")
        read_yaml(saved, str(saved))  # for its limits
        folder.read_config(options.resume)
        configs = [str(saved), *configs]
    cli = FitCLI(config_arguments(configs, flags), options.out, options.resume)
    cli.configs, cli.flags = configs, flags
    return cli


def _add_folder_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="RUN", help="The run folder. The default is a new one in runs/.")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="Carry on from this run's last epoch.")


def _parsed(parser: LightningArgumentParser, arguments: list[str]) -> Namespace:
    try:
        config = parser.parse_args([*_DEFAULT_PARTS, *arguments])
    except argparse.ArgumentError as error:
        raise LightrecError(explain(error, parser)) from error
    optimizers.settle(config, parser, arguments)
    return config


class FitCLI(LightningCLI):
    configs: Sequence[str] = ()  # these two as they were typed
    flags: Sequence[str] = ()

    def __init__(self, arguments: list[str], out: Path | None, resume: Path | None) -> None:
        """`arguments` hold the configs' contents, not their names."""
        self.arguments, self.out, self.resume = arguments, out, resume
        description = (
            "Train a model and save the run. Configs merge from left to right, and flags win. "
            f"--config takes a file or a preset: {', '.join(sorted(presets()))}."
        )
        super().__init__(
            Recommender,
            InteractionData,
            args=arguments,
            run=False,
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={
                "prog": "lightrec fit",
                "usage": "lightrec fit --config NAME_OR_PATH [--config ...] [--out RUN] [--any.config.key VALUE]",
                "description": description,
                "exit_on_error": False,
                "allow_abbrev": False,
                "dump_header": None,
            },
        )

    def add_default_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        _add_folder_arguments(parser)
        super().add_default_arguments_to_parser(parser)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_class_arguments(Stopping, "stopping")
        parser.add_class_arguments(Wandb, "wandb")
        parser.add_argument(
            "--init_from",
            "--init-from",
            type=Path | None,
            metavar="RUN",
            help="Start from this run's weights, matched by id.",
        )
        parser.add_argument(
            "--refit", type=bool, default=False, help="Then train again on the whole log, for the chosen epochs."
        )
        parser.add_argument("--report", type=bool, default=True, help="Whether to write report.html.")
        parser.add_argument(
            "--time_budget", "--time-budget", type=PositiveFloat | None, help="The seconds to aim to stay within."
        )
        parser.set_defaults(_DEFAULTS)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = _parsed(parser, args)
        for key in ("out", "resume"):
            require(self.config.pop(key) is None, f"{key} is no config key. Give it as the flag --{key}.")
        for key, value in self.config.items():  # so that the saved config works from any folder
            if value is not None and (key in (*PATH_KEYS, *_TABLE_KEYS) or isinstance(value, Path)):
                self.config[key] = type(value)(Path(value).expanduser().absolute())
        if self.resume:
            saved = _parsed(parser, config_arguments([str(self.resume / folder.CONFIG)]))
            data_keys = [key for key in saved.keys() if key.startswith("data.") and key not in PATH_KEYS]  # noqa: SIM118
            for key in (*_FIXED_ON_RESUME, *(data_keys if self._keeps_stored_split else ())):
                require(saved[key] == self.config[key], f"--resume cannot change {key}. Start a new run for that.")

    @property
    def _keeps_stored_split(self) -> bool:
        """Whether a resume does without the log: there is no file, or the first release read it."""
        data = self.config.data
        return data.protocol == 1 or (data.path is None and data.name is None)

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, MisconfigurationException) as error:  # Lightning's and plugins' own refusals
            raise LightrecError(str(error)) from error

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        require(
            not re.search("spawn|fork|notebook", str(self.config.trainer.strategy)),
            "This strategy would leave the fit's results in its child processes. Use --trainer.strategy ddp.",
        )
        run = self.resume or self.out or folder.new_path(type(self.model.encoder).__name__.lower())
        recorder = Recorder(run, self._saved_config(), self.config_init.stopping)
        if budget := self.config.time_budget:
            recorder.last_second = _TRAINING_SHARE * budget / (2 if self.config.refit else 1)
        self.wandb = WandbLog(self.config_init.wandb, run, recorder.config)
        recorder.listeners.append(self.wandb.log_epoch)
        callbacks = [recorder.clock, recorder, OptimizerMonitor()]
        if self.config.trainer.enable_progress_bar is not False:
            callbacks.append(EpochProgress(recorder))
        self.trainer_defaults["callbacks"] = callbacks
        trainer = super().instantiate_trainer(default_root_dir=self.config.trainer.default_root_dir or run, **kwargs)
        trainer.callbacks.insert(0, self.wandb)  # type: ignore[attr-defined]  # the others may use its logger
        self.fit = Fit(trainer, self.model, self.datamodule, recorder, self.config.init_from, self._keeps_stored_split)
        return trainer

    def _saved_config(self) -> str:
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False))
        # Only what differs from Lightning's defaults, so that the run outlives the arguments that Lightning drops.
        usual = {name: argument.default for name, argument in inspect.signature(Trainer).parameters.items()}
        trainer = config["trainer"].items()
        config["trainer"] = without_secrets(
            {key: value for key, value in trainer if value != usual.get(key) or f"trainer.{key}" in _DEFAULTS}
        )
        return yaml.safe_dump(
            {"format_version": checkpoint.FORMAT_VERSION, **config}, sort_keys=False, allow_unicode=True
        )

    def afresh(self, out: Path) -> Fit:
        """The same fit with new weights, in another folder, and without loggers or callbacks that log or choose."""
        twin = copy.copy(self)
        twin.out, twin.resume, twin.config = out, None, self.config.clone()
        twin.config.trainer.logger, twin.config.wandb.project, twin.config.time_budget = False, None, None
        if self.config.seed_everything is not False:
            seed_everything(self.config.seed_everything, workers=True)
        twin.instantiate_classes()
        callbacks = twin.trainer.callbacks  # type: ignore[attr-defined]
        callbacks[:] = [callback for callback in callbacks if not isinstance(callback, _NOT_IN_REFIT)]
        return twin.fit
