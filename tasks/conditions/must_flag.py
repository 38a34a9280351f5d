"""The school's own phrases, and the texts that every concern model must flag."""

from dataclasses import dataclass
from pathlib import Path

from tasks.conditions.encoder_files import is_installed, shipped_checksum
from tasks.registry.pyfunc import MODEL
from tasks.runtime.context import StepContext
from tasks.runtime.step import step
from warehouse.schema.conditions import STUDENTS
from warehouse.store.ledger import Ledger
from warehouse.store.manifest import latest_manifest
from warehouse.store.outputs import Output
from warehouse.store.safeguards import MUST_FLAG, PHRASE, safeguards
from warehouse.store.workspace import Workspace


@dataclass(frozen=True)
class Phrases:
    own: list[tuple[str, str]]
    """Each with its concern."""
    shipped: str
    """A checksum of the list that ships with Trilha."""


@dataclass(frozen=True)
class SchoolList:
    phrases: Phrases
    must_flag: list[str]

    def missed(self, model: Path | None) -> list[str]:
        """The must-flag texts that neither a phrase nor the concern model in this folder flags."""
        from models.concerns.phrases import PhraseList
        from tasks.conditions.concern_served import ServedConcernModel

        matches = PhraseList(self.phrases.own).find(self.must_flag)
        left = [text for text, match in zip(self.must_flag, matches, strict=True) if not match]
        if not (model and left):
            return left
        return [
            text
            for text, found in zip(left, ServedConcernModel(model).read(left).concern, strict=True)
            if not found
        ]


def school_list(ledger: Ledger) -> SchoolList:
    own = sorted({(each.words, str(each.concern)) for each in safeguards(ledger, PHRASE)})
    must_flag = sorted({each.words for each in safeguards(ledger, MUST_FLAG)})
    return SchoolList(Phrases(own, shipped_checksum("phrases.txt")), must_flag)


def latest_concern_model(workspace: Workspace) -> Path | None:
    """The folder of the one that last screened or, with no champion, of the one that was last turned down."""
    manifest = latest_manifest(workspace) if is_installed() else None
    used = manifest.datasets[STUDENTS].used if manifest and STUDENTS in manifest.datasets else ()
    holding = [output for output in used if (output.path / MODEL / "concerns.json").exists()]
    return max(holding, key=lambda output: output.step == "champion").path / MODEL if holding else None


@step
def count_missed(context: StepContext, model: Output, school: SchoolList) -> int:
    return len(school.missed(model.path / MODEL))
