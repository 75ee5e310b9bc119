"""The report of an evaluation."""

from typing import Any


class Scores(dict[str, Any]):
    """What ``whorls evaluate --json`` prints, such as ``scores["rmse_mean"]``."""

    def to_frame(self) -> Any:
        """The single numbers as a pandas frame, with a row for each channel."""
        import pandas as pd

        reports = self["channels"] or [self]
        rows = [
            {key: value for key, value in report.items() if type(value) in (int, float)}
            for report in reports
        ]
        names = pd.Index([report["name"] or "field" for report in reports], name="channel")
        return pd.DataFrame(rows, index=names)

    def __repr__(self) -> str:
        error = "rmse_mean" if "rmse_mean" in self else "rmse_pooled"
        shown = (error, "rmse_relative", "ssim", "spread_skill", "crps", "frames_scored")
        items = [f"{key}={self[key]:.4g}" for key in shown if self.get(key) is not None]
        return f"Scores({', '.join(items)}, …)"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))
