"""Reports benchmark results against their targets."""


class Scoreboard:
    """Prints each figure as it comes, and remembers whether any missed its target."""

    missed = False

    def note(self, what: str, figures: str) -> None:
        print(f"  {what}: {figures}", flush=True)

    def at_most(self, what: str, value: float, target: float, figures: str) -> None:
        self._judge(what, f"{value:.2f} (at most {target:g})", value <= target, figures)

    def at_least(self, what: str, value: float, target: float, figures: str) -> None:
        self._judge(what, f"{value:.2f} (at least {target:g})", value >= target, figures)

    def _judge(self, what: str, result: str, met: bool, figures: str) -> None:
        self.missed |= not met
        self.note(what, f"{result}{'' if met else ' MISSED'}; {figures}")
