"""From the arguments of `lightrec fit` to a config, and from that to a trainer, a model and data, on LightningCLI."""

import argparse
import copy
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import yaml
from jsonargparse import Namespace
from jsonargparse.typing import PositiveFloat, register_type
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import DeviceStatsMonitor, EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.strategies import DDPStrategy, StrategyRegistry
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from lightrec.data.datamodule import InteractionData
from lightrec.data.dataset import PROTOCOL
from lightrec.data.events import Part
from lightrec.data.profile import Profile
from lightrec.errors import LightrecError, is_from_plugin, require
from lightrec.module import Recommender
from lightrec.plugin import registry
from lightrec.signals.usual import USUAL_SIGNALS
from lightrec.storage import checkpoint, folder
from lightrec.storage.secrets import without_secrets
from lightrec.support import budget
from lightrec.support.urls import is_url, sqlite_file, urls_in, without_password
from lightrec.tracking.wandb_log import Wandb, WandbLog
from lightrec.training.clock import Clock
from lightrec.training.config import optimizers
from lightrec.training.config.arguments import Settings, as_text, with_log_named
from lightrec.training.config.parse_errors import explain
from lightrec.training.config.presets import presets
from lightrec.training.config.trust import databases, for_resume, untrusted_keys
from lightrec.training.config.yaml_files import read_yaml
from lightrec.training.fitting import Fit
from lightrec.training.optimizer_monitor import OptimizerMonitor
from lightrec.training.plan import plan
from lightrec.training.profiling import profile_of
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
    f"--model.signals={as_text([f'lightrec.signals.{kind.__name__}' for kind in USUAL_SIGNALS])}",
)
_DEFAULTS = {
    "trainer.accelerator": "cpu",
    "trainer.devices": 1,
    "trainer.max_epochs": 200,
    "trainer.logger": False,
    "trainer.num_sanity_val_steps": 0,
    "trainer.enable_model_summary": False,
}
_LONGEST_WAIT = timedelta(days=1)
_ONLY_IN_MAIN_FIT = (EarlyStopping, ModelCheckpoint, LearningRateMonitor, DeviceStatsMonitor)
PATH_KEYS: dict[str, Part] = {"data.path": "train", "data.validation_path": "validation", "data.test_path": "test"}
_TABLE_KEYS = ("data.items_path", "data.users_path", "data.test_items")
# These would change what a step, an epoch or the best score means. The data itself is checked against the checkpoint.
_FIXED_ON_RESUME = (
    *("seed_everything", "model", "init_from", "data.batch_size", "data.sampling", "data.validation_users"),
    *("stopping.monitor", "trainer.accumulate_grad_batches", "trainer.limit_train_batches"),
)

AddFrames = Callable[[InteractionData], None]


def build(
    arguments: list[str], is_saved: bool = False, profile: Profile | None = None, add_frames: AddFrames | None = None
) -> "FitCLI":
    """Build the trainer, the model and the data that these arguments describe.

    Args:
        is_saved: Whether the arguments were stored, and so may be someone else's.
        profile: What the plan is made from, in place of measuring the log again.
        add_frames: Gives the data the frames that stand in for files.
    """
    early = argparse.ArgumentParser(prog="lightrec fit", add_help=False, allow_abbrev=False)
    early.add_argument("-c", "--config", action="append", default=[])
    _add_folder_arguments(early)
    options, flags = early.parse_known_args(arguments)
    only_prints, flags = "--print_config" in flags, with_log_named([of for of in flags if of != "--print_config"])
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
        is_update = (options.resume / folder.BASE).exists()
        require(not is_update, f"{options.resume} is an update, whose events a resume would lose. Fit a new run.")
        read_yaml(saved, str(saved))  # for its limits
        folder.read_config(options.resume)
        configs = [str(saved), *configs]
    settings = Settings.read(configs, flags)
    if options.resume:
        settings = for_resume(settings, saved)
        is_read = not (options.resume / checkpoint.LAST).is_file()
        require(
            not (is_read and databases(settings) and not databases(Settings(settings.configs[1:], flags))),
            f"{options.resume} stopped before it stored its log, and a resume connects to no database on a run's "
            "word. Give the URL again: lightrec fit URL --resume RUN",
        )
    elif is_saved and (keys := " and ".join([*untrusted_keys(settings), *databases(settings)])):
        raise LightrecError(f"This search sets {keys}. If you trust it, give its arguments of `fit` again.")
    return FitCLI(settings, options.out, options.resume, only_prints, profile, add_frames)


def _add_folder_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="RUN", help="The run folder. The default is a new one in runs/.")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="Carry on from this run's last epoch.")


def _absolute(path: Any) -> Any:
    if isinstance(path, dict):
        return {name: _absolute(of_type) for name, of_type in path.items()}
    if is_url(path) and not isinstance(path, Path):
        return f"sqlite:///{file.absolute()}" if (file := sqlite_file(path)) else path
    require(not is_url(path), "Only data.path, validation_path and test_path take a URL.")
    return type(path)(Path(path).expanduser().absolute())


class FitCLI(LightningCLI):
    """A fit's whole config, and all that it describes.

    Attributes:
        profile: What the plan was made from, if the model is `default`.
        arguments: The plan's config and then the user's settings, as the parser was given them.
    """

    def __init__(
        self,
        settings: Settings,
        out: Path | None,
        resume: Path | None,
        only_prints: bool,
        profile: Profile | None,
        add_frames: AddFrames | None,
    ) -> None:
        self.settings, self.out, self.resume, self.profile = settings, out, resume, profile
        self._only_prints, self._add_frames, self._clock = only_prints, add_frames, Clock()
        self._profiled: InteractionData | None = None
        self._started = budget.start()
        description = (
            "Train a model and save the run. Configs merge from left to right, and flags win. "
            f"--config takes a file or a preset: {', '.join(sorted(presets()))}."
        )
        super().__init__(
            Recommender,
            InteractionData,
            args=[],
            run=False,
            seed_everything_default=0,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
            parser_kwargs={
                "prog": "lightrec fit",
                "usage": "lightrec fit [LOG] [--config NAME_OR_PATH ...] [--out RUN] [--any.config.key VALUE]",
                "description": description,
                "exit_on_error": False,
                "allow_abbrev": False,
                "dump_header": None,
            },
        )

    @property
    def deadline(self) -> float | None:
        """When the whole fit should end, by `time.monotonic`, if it has a time budget."""
        return self.config.time_budget and self._started + self.config.time_budget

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
            "--refit",
            type=bool | None,
            help="Then train again on the whole log. It is the default, but for named sets.",
        )
        parser.add_argument("--report", type=bool, default=True, help="Whether to write report.html.")
        parser.add_argument(
            "--time_budget", "--time-budget", type=PositiveFloat | None, help="The seconds that the whole fit may take."
        )
        parser.set_defaults(_DEFAULTS)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.arguments = self.settings.arguments(self._plan() if self.settings.wants_a_plan else None)
        self.config = self._parsed(self.arguments)
        if self.resume:
            saved = self._parsed(Settings(self.settings.configs[:1]).arguments())
            data_keys = [key for key in saved.keys() if key.startswith("data.") and key not in PATH_KEYS]  # noqa: SIM118
            for key in (*_FIXED_ON_RESUME, *(data_keys if self._keeps_stored_split() else ())):
                require(saved[key] == self.config[key], f"--resume cannot change {key}. Start a new run for that.")
        if self._only_prints:
            sys.stdout.buffer.write(self._saved_config().encode())
            sys.exit(0)

    def _plan(self) -> dict[str, Any]:
        """Read the log, profile it, and plan the fit."""
        settings = self.settings.by_key()
        draft = self._parsed(self.settings.without_model().arguments(plan(Profile(), {})))
        has_data = draft.data.path or draft.data.name or self._add_frames
        if self.profile is None and has_data and not any(key.endswith("help") for key in settings):
            if not self._only_prints:
                Wandb(**draft.wandb).check_login()
            self._profiled = self._with_frames(InteractionData(**draft.data))
            self._profiled._is_shared |= str(draft.trainer.devices) != "1"
            with budget.until(draft.time_budget and self._started + draft.time_budget):
                self.profile = profile_of(self._profiled, draft.init_from)
        return plan(self.profile or Profile(), settings | {key: draft[key] for key in ("time_budget", "refit")})

    def _parsed(self, arguments: Sequence[str]) -> Namespace:
        try:
            config = self.parser.parse_args([*_DEFAULT_PARTS, *arguments])
        except argparse.ArgumentError as error:
            raise LightrecError(without_password(explain(error, self.parser))) from None
        optimizers.settle(config, self.parser, list(arguments))
        if config.refit is None:
            config.refit = config.data.name is None and (
                config.data.split != "none" or bool(config.data.validation_path)
            )
        for key in ("out", "resume"):
            require(config.pop(key) is None, f"{key} is no config key. Give it as the flag --{key}.")
        for key, value in config.items():  # so that the saved config works from any folder
            if value is not None and (key in (*PATH_KEYS, *_TABLE_KEYS) or isinstance(value, Path)):
                config[key] = _absolute(value)
        return config

    def _with_frames(self, data: InteractionData) -> InteractionData:
        if self._add_frames:
            self._add_frames(data)
        return data

    def _keeps_stored_split(self) -> bool:
        """Say whether a resume does without the log, which is no file or was split by rules that are gone."""
        if not self.resume or not (last := self.resume / checkpoint.LAST).is_file():
            return False
        if any(urls_in(self.config[key]) for key in PATH_KEYS):  # a database has new rows by now
            return True
        if self.config.data.path is None and self.config.data.name is None:
            return not self._add_frames
        return checkpoint.read(last)[checkpoint.KEY]["dataset"]["protocol"] < PROTOCOL

    def instantiate_classes(self) -> None:
        try:
            super().instantiate_classes()
        except (ValueError, MisconfigurationException) as error:  # Lightning's own refusals
            if is_from_plugin(error):
                raise
            raise LightrecError(str(error)) from error

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        require(
            not re.search("spawn|fork|notebook", str(self.config.trainer.strategy)),
            "This strategy would leave the fit's results in its child processes. Use --trainer.strategy ddp.",
        )
        run = self.resume or self.out or folder.new_path(self.model.encoder.display_name.lower())
        recorder = Recorder(run, self._saved_config(), self.config_init.stopping, self._clock)
        self.wandb = WandbLog(self.config_init.wandb, run, recorder.config)
        recorder.listeners.append(self.wandb.log_epoch)
        callbacks = [recorder.clock, recorder, OptimizerMonitor()]
        if self.config.trainer.enable_progress_bar is not False:
            callbacks.append(EpochProgress(recorder))
        self.trainer_defaults["callbacks"] = callbacks
        trainer = super().instantiate_trainer(default_root_dir=self.config.trainer.default_root_dir or run, **kwargs)
        if isinstance(trainer.strategy, DDPStrategy) and not isinstance(self.config.trainer.strategy, Namespace):
            trainer.strategy._timeout = _LONGEST_WAIT  # the others wait while the first writes the report, say
        trainer.callbacks.insert(0, self.wandb)  # type: ignore[attr-defined]  # the others may use its logger
        if self._profiled is not None:
            self.datamodule.dataset = self._profiled.dataset
        data = self._with_frames(self.datamodule)
        data._is_shared |= trainer.world_size > 1
        self.fit = Fit(trainer, self.model, data, recorder, self._side_fit, self.config.init_from)
        self.fit.keeps_stored_split = self._keeps_stored_split()
        return trainer

    def _saved_config(self) -> str:
        config = yaml.safe_load(self.parser.dump(self.config, skip_unset=False, skip_validation=True))
        for key in (key.removeprefix("data.") for key in (*PATH_KEYS, *_TABLE_KEYS)):
            config["data"][key] = without_password(config["data"][key])
        # Only what differs from Lightning's defaults, so that the run outlives the arguments that Lightning drops.
        usual = {name: argument.default for name, argument in inspect.signature(Trainer).parameters.items()}
        trainer = config["trainer"].items()
        config["trainer"] = without_secrets(
            {key: value for key, value in trainer if value != usual.get(key) or f"trainer.{key}" in _DEFAULTS}
        )
        return yaml.safe_dump(
            {"format_version": checkpoint.FORMAT_VERSION, **config}, sort_keys=False, allow_unicode=True
        )

    def _side_fit(self, out: Path, changes: dict[str, Any]) -> Fit:
        """Build this fit anew in another folder, with some keys changed, and with no logger or callback that logs."""
        twin = copy.copy(self)
        twin.out, twin.resume, twin.config, twin._clock = out, None, self.config.clone(), Clock()
        for key, value in {"trainer.logger": False, "wandb.project": None, "time_budget": None, **changes}.items():
            twin.config[key] = value
        if self.config.seed_everything is not False:
            seed_everything(self.config.seed_everything, workers=True)
        twin.instantiate_classes()
        callbacks = twin.trainer.callbacks  # type: ignore[attr-defined]
        callbacks[:] = [callback for callback in callbacks if not isinstance(callback, _ONLY_IN_MAIN_FIT)]
        return twin.fit
