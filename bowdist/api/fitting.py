"""What the scikit-learn estimators have in common."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate


def all_or_nothing[Estimator, **Arguments](
    fit: Callable[Concatenate[Estimator, Arguments], Estimator],
) -> Callable[Concatenate[Estimator, Arguments], Estimator]:
    """Make a `fit` that fails leave its estimator as it was, and not seemingly fitted."""

    @wraps(fit)
    def guarded(self: Estimator, /, *given: Arguments.args, **more: Arguments.kwargs) -> Estimator:
        before = dict(vars(self))
        try:
            return fit(self, *given, **more)
        except BaseException:
            self.__dict__ = before
            raise

    return guarded
