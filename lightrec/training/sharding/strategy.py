"""`--trainer.strategy sharded`."""

import uuid
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.callbacks import StochasticWeightAveraging, WeightAveraging
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn, optim
from torch.distributed.device_mesh import init_device_mesh

from lightrec.errors import require
from lightrec.storage import checkpoint, shards
from lightrec.support.archive import write_archive
from lightrec.support.files import replacing
from lightrec.training.sharding.columns import Columns, ShardedEmbeddings

_ELEMENTWISE = (optim.Adam, optim.AdamW, optim.Adagrad, optim.RMSprop, optim.SGD)


class ShardedStrategy(DDPStrategy):
    """Each process owns some columns of the table, of the optimiser's state and of every layer.

    All take the same batches and draw the same negatives, so the result is that of one process.
    """

    _columns: Columns | None = None

    @property
    def distributed_sampler_kwargs(self) -> dict[str, Any]:
        return {"num_replicas": 1, "rank": 0}

    @property
    def restore_checkpoint_after_setup(self) -> bool:
        return True

    def setup_environment(self) -> None:
        if self._module.trainer.state.fn == "fit":
            self._require_support()
        super().setup_environment()

    def configure_ddp(self) -> None:
        model, encoder = self._module, self._module.encoder
        self._columns = columns = Columns(init_device_mesh(self.root_device.type, (self.world_size,)), encoder.dim)
        self._whole_shape, encoder.table = (
            encoder.table.shape,
            nn.Parameter(encoder.table.detach()[:, columns.span].contiguous()),
        )
        self._hook = encoder.register_forward_hook(lambda _, __, own: ShardedEmbeddings(own, columns))
        model.trainer.datamodule.seed = self.broadcast(model.trainer.datamodule.seed)
        for weight in model.parameters():
            if weight is not encoder.table:
                torch.distributed.broadcast(weight.detach(), 0)

    def setup_optimizers(self, trainer: Any) -> None:
        super().setup_optimizers(trainer)
        for kind in map(type, self.optimizers):
            usable = ", ".join(of.__name__ for of in _ELEMENTWISE)
            require(kind in _ELEMENTWISE, f"{kind.__name__} cannot be sharded by columns. Use one of {usable}.")

    def gradient_norm(self) -> Tensor:
        """Return the norm of all processes' gradients together."""
        assert self._columns is not None
        table, weights = self._module.encoder.table, self._module.parameters()
        squares = {weight: weight.grad.norm().square() for weight in weights if weight.grad is not None}
        squares[table] = self._columns.summed(squares[table])
        return torch.stack(list(squares.values())).sum().sqrt()

    def save_checkpoint(self, contents: dict[str, Any], filepath: Any, storage_options: Any = None) -> None:
        if self._columns:
            run = Path(filepath).parent
            if self.is_global_zero:
                checkpoint.remove_unused_shards(run)
            # A new name each time, so that a kill leaves the earlier checkpoint whole.
            entry = {"name": self.broadcast(uuid.uuid4().hex), "count": self.world_size}
            contents, own = shards.split_off(contents, self._module.encoder.table.shape, self._whole_shape)
            with replacing(shards.file_of(run, entry, self.global_rank)) as partial:
                write_archive(own, partial)
            self.barrier()
            contents[checkpoint.KEY]["shards"] = entry
        super().save_checkpoint(contents, filepath, storage_options)

    def load_checkpoint(self, checkpoint_path: Any, weights_only: bool | None = None) -> dict[str, Any]:
        if not self._columns or self.world_size == 1:
            return checkpoint.read_to_resume(Path(checkpoint_path))
        span = self._columns.span
        contents = checkpoint.read_to_resume(Path(checkpoint_path), span)
        return shards.mapped(contents, lambda of: of.shape == self._whole_shape, lambda _, of: of[:, span].contiguous())

    def on_exception(self, exception: BaseException) -> None:
        super().on_exception(exception)
        self._columns = None  # the other processes may be gone, so nothing can be gathered

    def teardown(self) -> None:
        if self._columns:
            self._hook.remove()
            encoder = self._module.encoder
            encoder.table, self._columns = (
                nn.Parameter(self._columns.gathered(encoder.table.detach()).contiguous()),
                None,
            )
        super().teardown()

    @property
    def _module(self) -> Any:
        return self.lightning_module

    def _require_support(self) -> None:
        encoder, trainer = self._module.encoder, self._module.trainer
        require(
            vars(type(encoder)).get("keeps_columns_apart"),
            f"{type(encoder).__name__} cannot be sharded, since it may mix the columns of its vectors. "
            "Use MF or LightGCN, as in --config lightgcn-dns, or --trainer.strategy ddp.",
        )
        require(
            len(torch.empty(encoder.dim).chunk(self.world_size)) == self.world_size,
            f"A dim of {encoder.dim} leaves some of {self.world_size} processes no columns. Use a multiple of that.",
        )
        averages = StochasticWeightAveraging | WeightAveraging
        for feature, is_used in {
            "a feature encoder": self._module.feature_encoder is not None,
            "clipping by norm": trainer.gradient_clip_val and trainer.gradient_clip_algorithm != "value",
            "the precision 16-mixed": trainer.precision == "16-mixed",
            "weight averaging": any(isinstance(callback, averages) for callback in trainer.callbacks),
        }.items():
            require(not is_used, f"A sharded fit cannot use {feature}, which needs the whole table in each process.")
