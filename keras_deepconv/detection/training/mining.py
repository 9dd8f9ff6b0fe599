"""R-CNN's linear SVM for one class: true boxes against the negatives that it finds hard."""

import warnings

import numpy as np

NEGATIVE_IOU = 0.3  # A region with less overlap than this is a negative.

# R-CNN's settings, for features of this mean length.
_FEATURE_LENGTH, _STRENGTH, _POSITIVE_WEIGHT, _BIAS_SCALE = 20.0, 1e-3, 2.0, 10.0
_HARD, _EASY = -1.0, -1.2  # A negative joins above the first score, and leaves below the second.
_FEWEST_NEW = 200


class MinedSvm:
    """Takes negatives a photo at a time, and holds at most `room` of them.

    Attributes:
        line: The kernel, followed by the bias.
    """

    def __init__(self, positives: np.ndarray, room: int) -> None:
        self._positives, self._room = positives, room
        self._scale = _FEATURE_LENGTH / (float(np.linalg.norm(positives, axis=1).mean()) or 1.0)
        self._negatives, self._new = positives[:0], [positives[:0]]
        self.line = np.zeros(positives.shape[1] + 1, np.float32)  # Every negative starts as hard.

    def see(self, negatives: np.ndarray) -> None:
        self._new.append(negatives[self._scores(negatives) > _HARD])
        if sum(map(len, self._new)) > max(_FEWEST_NEW, len(self._negatives) / 2):
            self.refit()

    def refit(self) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        negatives = np.concatenate([self._negatives, *self._new])
        if not len(negatives):  # Objects that fill their photos leave nothing to separate.
            self.line[-1] = 1
            return
        svm = LinearSVC(
            C=_STRENGTH,
            loss="hinge",
            class_weight={1: _POSITIVE_WEIGHT},
            intercept_scaling=_BIAS_SCALE,
            tol=1e-2,
            random_state=0,
        )
        targets = np.repeat([1, 0], [len(self._positives), len(negatives)])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(np.concatenate([self._positives, negatives]) * self._scale, targets)
        self.line = np.append(svm.coef_ * self._scale, svm.intercept_).astype(np.float32)
        scores = self._scores(negatives)
        hardest = np.argsort(-scores)[: min(max((scores > _EASY).sum(), 1), self._room)]
        self._negatives, self._new = negatives[hardest], [negatives[:0]]

    def _scores(self, features: np.ndarray) -> np.ndarray:
        return features @ self.line[:-1] + self.line[-1]
