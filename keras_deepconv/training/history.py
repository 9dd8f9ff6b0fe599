"""What a run has achieved so far, and the decisions that follow from it."""

from dataclasses import dataclass, field

from keras_deepconv.training.recipes import Recipe

_MOST_DECAYS = 3  # As in the VGG paper.


@dataclass
class History:
    """Plain data, kept in each checkpoint.

    Attributes:
        epochs: One row of scores for each finished epoch. A fine-tuning run also has epoch 0.
        best_key: The scores by which the best epoch was chosen, the most important first.
        stale: Epochs since the last new best, or since the last plateau.
        plateaus: How often validation has stopped improving.
        stopped_because: Why the run ended, or None while it goes on.
        epoch_limit: The `epochs` that the run had then. Checkpoints of release 0.2.0 lack it.
        continued_at: The epoch after which the finished run was last given more epochs.
        rate_factor: What callbacks have multiplied the learning rate by.
    """

    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int | None = None
    best_key: list[float] | None = None
    stale: int = 0
    plateaus: int = 0
    stopped_because: str | None = None
    epoch_limit: int | None = None
    continued_at: int = 0
    rate_factor: float = 1.0

    @property
    def last_epoch(self) -> int:
        return int(self.epochs[-1]["epoch"]) if self.epochs else 0

    def add(self, row: dict[str, float], recipe: Recipe, may_stall: bool = True) -> bool:
        """Records an epoch, and returns whether it is the best so far.

        Args:
            may_stall: False while the network has yet to start learning. Such an epoch neither
                counts towards a plateau nor ends the run early.
        """
        self.epochs.append(row)
        self.epoch_limit = recipe.epochs
        key = _key_of(row, recipe.monitor)
        is_best = self.best_key is None or key > self.best_key
        if is_best:
            self.best_epoch, self.best_key, self.stale = self.last_epoch, key, 0
        elif may_stall:
            self.stale += 1
        if recipe.schedule == "plateau" and self.stale >= recipe.patience:
            self.plateaus, self.stale = self.plateaus + 1, 0

        waiting_since = max(self.best_epoch or 0, self.continued_at)
        # A cosine schedule makes its gains late, so its first half is not counted.
        if recipe.schedule == "cosine":
            waiting_since = max(waiting_since, recipe.epochs // 2)
        has_waited_enough = 0 < recipe.stop_after <= self.last_epoch - waiting_since
        if self.plateaus > _MOST_DECAYS:
            self.stopped_because = f"validation stalled after {_MOST_DECAYS} cuts of the rate"
        elif may_stall and has_waited_enough:
            self.stopped_because = f"no new best in {recipe.stop_after} epochs"
        elif self.last_epoch >= recipe.epochs:
            self.stopped_because = "all epochs done"
        return is_best

    def reopen(self) -> None:
        """Lets a run that has ended go on. Its best epoch stands until a later one beats it."""
        self.stopped_because, self.continued_at, self.stale = None, self.last_epoch, 0
        self.plateaus = min(self.plateaus, _MOST_DECAYS)

    def choose(self, epoch: int | None, recipe: Recipe) -> None:
        """Makes `epoch` the best, whatever its scores. None stands for weights of no epoch."""
        self.best_epoch = epoch
        for row in self.epochs:
            if row["epoch"] == epoch:
                self.best_key = _key_of(row, recipe.monitor)


def _key_of(row: dict[str, float], monitor: str) -> list[float]:
    """Higher is better. The loss breaks ties; without validation photos, the latest epoch wins."""
    tie_breaker = -row["validation_loss"] if "validation_loss" in row else row["epoch"]
    if monitor == "loss":
        return [tie_breaker]
    return [row.get(f"validation_{monitor}", 0.0), tie_breaker]
