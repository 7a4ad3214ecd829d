from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """Everything else is in proportion: ten proposals for each card, ten attempts for each problem."""

    cards: int
    versions: int
    rounds: int
    problems: int

    @property
    def proposals(self):
        return 10 * self.cards

    @property
    def pending(self):
        return self.proposals // 4


SIZES = {
    "small": Size(cards=200, versions=5, rounds=4, problems=10_000),
    "large": Size(cards=2_000, versions=50, rounds=20, problems=100_000),
}
