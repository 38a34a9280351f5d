"""A trained model on its way to the registry."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasks.registry.pyfunc import EVIDENCE, MODEL, Served, load_served, save_kind
from tasks.runtime.context import StepContext
from warehouse.store.outputs import Output

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Gate:
    """A held-out figure, and the bounds fixed for it beforehand."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def passed(self) -> bool:
        above = self.at_least is None or self.value >= self.at_least
        return bool(above and (self.at_most is None or self.value <= self.at_most))

    def __str__(self) -> str:
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        needed = " and ".join(f"{words} {bound:.4g}" for words, bound in bounds if bound is not None)
        return f"{self.name} is {self.value:.4g}, and must be {needed}"


@dataclass(frozen=True)
class TrainedModel:
    """What a training step returns."""

    parameters: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    gates: list[Gate] = field(default_factory=list)
    untrained: str | None = None
    """Why there is no model to register."""

    @property
    def evidence(self) -> dict[str, Any]:
        return {"parameters": self.parameters, "metrics": self.metrics, "gates": [*map(asdict, self.gates)]}

    @property
    def failed_gates(self) -> str:
        return "; ".join(str(gate) for gate in self.gates if not gate.passed)


@dataclass(frozen=True)
class Champion:
    """A registered version, fetched from MLflow into the store."""

    model_version: str
    output: Output

    @property
    def folder(self) -> Path:
        """What its served class loads."""
        return self.output.path / MODEL


def model_folder(context: StepContext) -> Path:
    """Where a training step saves what the served class loads. It must describe no one student."""
    (context.path / MODEL).mkdir(exist_ok=True)
    return context.path / MODEL


def evidence_folder(context: StepContext) -> Path:
    """Where a training step saves curves, tables and the like for the model's MLflow run."""
    (context.path / EVIDENCE).mkdir(exist_ok=True)
    return context.path / EVIDENCE


def verdicts(gates: Sequence[Gate]) -> str:
    """The last lines of a card."""
    return "\n".join(f"- {'Passed' if gate.passed else 'FAILED'}: {gate}." for gate in gates)


def candidate(
    context: StepContext,
    served: type[Served],
    example: "pd.DataFrame",
    parameters: Mapping[str, Any],
    metrics: Mapping[str, float],
    gates: Sequence[Gate],
    card: str,
) -> TrainedModel:
    """`example` is invented input, logged with its predictions."""
    folder, evidence = model_folder(context), evidence_folder(context)
    save_kind(folder, served)
    (evidence / "model_card.md").write_text(f"{card}\n## Gates\n\n{verdicts(gates) or 'None applies.'}\n")
    example.to_parquet(evidence / "example.parquet", index=False)
    load_served(folder).predict(example).to_parquet(evidence / "predictions.parquet", index=False)
    return TrainedModel(dict(parameters), dict(metrics), list(gates))
