"""What a run has achieved so far, and the decisions that follow from it."""

from dataclasses import dataclass, field

from keras_deepconv.training.recipes import Recipe

_MOST_DECAYS = 3  # As in the VGG paper.


@dataclass
class History:
    """Plain data, kept in each checkpoint.

    Attributes:
        epochs: One row of scores for each finished epoch. A fine-tuning run also has epoch 0.
        stale: Epochs since the last new best, or since the last plateau.
    """

    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int | None = None
    best_key: list[float] | None = None
    stale: int = 0
    plateaus: int = 0
    stopped_because: str | None = None

    def add(self, row: dict[str, float], recipe: Recipe) -> bool:
        """Records an epoch, and returns whether it is the best so far."""
        self.epochs.append(row)
        epoch = int(row["epoch"])
        # Without validation photos, the latest epoch counts as the best.
        key = [row.get(f"validation_{recipe.monitor}", 0.0), -row.get("validation_loss", -epoch)]
        key = key[1:] if recipe.monitor == "loss" else key
        is_best = self.best_key is None or key > self.best_key
        self.stale = 0 if is_best else self.stale + 1
        if is_best:
            self.best_epoch, self.best_key = epoch, key
        if recipe.schedule == "plateau" and self.stale >= recipe.patience:
            self.plateaus, self.stale = self.plateaus + 1, 0
        # A cosine schedule makes its gains late, so its first half is never held against it.
        waiting_since = max(
            self.best_epoch or 0, recipe.epochs // 2 * (recipe.schedule == "cosine")
        )
        if self.plateaus > _MOST_DECAYS:
            self.stopped_because = f"validation stalled after {_MOST_DECAYS} cuts of the rate"
        elif recipe.stop_after and epoch - waiting_since >= recipe.stop_after:
            self.stopped_because = f"no new best in {recipe.stop_after} epochs"
        elif epoch >= recipe.epochs:
            self.stopped_because = "all epochs done"
        return is_best
