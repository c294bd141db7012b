"""What earlier releases stored, brought up to date in memory. The files stay as they are."""

from lightrec.storage.migrations.checkpoints import migrated_checkpoint
from lightrec.storage.migrations.configs import EARLIER_DEFAULTS, migrated_arguments, migrated_config

__all__ = ["EARLIER_DEFAULTS", "migrated_arguments", "migrated_checkpoint", "migrated_config"]
