"""Train the concern model, with or without a corpus, and gate it."""

import shutil
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tasks.conditions import encoder_files
from tasks.conditions.corpus import labels_by_source
from tasks.conditions.figures import Row, figure_tables, slice_gates
from tasks.conditions.must_flag import count_missed, school_list
from tasks.conditions.settings import ConditionSettings
from tasks.registry.candidate import Champion, Gate, TrainedModel, candidate, model_folder, verdicts
from tasks.registry.card import table
from tasks.registry.pyfunc import EVIDENCE, MODEL, output_holding
from tasks.registry.register import champion_of, register
from tasks.runtime.context import StepContext
from tasks.runtime.run import DatasetRun, Run
from tasks.runtime.step import step
from warehouse.schema.conditions import CONCERN_ROLE, CORPUS, LABELLED_TEXTS, NOTICE, STUDENTS
from warehouse.sources.texts import label_key
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output

if TYPE_CHECKING:
    from models.concerns.training import CorpusText

# Of each file of a corpus, the words of risk texts and as many of harmless ones. More files share less each.
TRAINING_WORDS, TEST_WORDS, FULL_SHARES, LONGEST = 45_000, 15_000, 3, 150
MAX_HARMLESS_FLAGGED, MAX_ESSAYS_FLAGGED = 0.2, 0.25
CARD = """\
# Concern model

**{notice}**

## Purpose

It reads each sentence of a pupil's text, and the whole of a short one, in Portuguese, English or both.
It names a concern for a counsellor to read: suicide, self-harm, abuse, bullying or violence, the writer's
or a friend's.

## Uses ruled out

- Diagnosing, disciplining or accusing anyone.
- Taking the lack of a flag to mean that a person is safe, or relying on it in an emergency: it runs nightly.
- Reading texts that students do not know will be screened.

## Data

{examples:,} examples that ship with Trilha. **They are model-written and model-labelled, and no clinician has
checked them.** {corpus}

The encoder is {encoder}, frozen. The SHA-256 of its weights is {checksum}.
This model's files hold a small network and hash buckets, and no text or embedding.

## Results

Of this model alone, without the phrase list, with 95% intervals. Its threshold, {threshold:.3f}, promises
{recall:.0%} recall in each length and language of held-out examples, and ten points less in each file of the
corpus. The shipped test texts were written apart from the examples, but a model wrote them too, so
**they flatter it**.

{results}

## Limits

- It misses hints that only someone who knows the pupil would see, and flags some jokes, denials and fiction.
- In a long text a sentence must be clearer, so a vague one inside an essay can pass.
- Nothing here was measured on real pupils at risk, nor by age, sex or race.
"""


@dataclass(frozen=True)
class Corpus:
    texts: Output
    sources: list[Source]
    risk_labels: tuple[str, ...]
    harmless_labels: tuple[str, ...]
    risk_recall: float


def can_read(settings: ConditionSettings) -> bool:
    return settings.concern_model and encoder_files.is_installed()


def concern_champion(dataset: DatasetRun, settings: ConditionSettings) -> Champion | None:
    """Later versions wait for a reviewer. If a corpus fails the gates, the shipped examples alone serve."""
    if not can_read(settings):
        why = f"The sentence encoder is not installed. {encoder_files.FETCH}"
        why = why if settings.concern_model else "concern_model is false in trilha.toml."
        dataset.say(f"NO NEW TEXT WAS READ FOR CONCERNS, but for the phrases. {why}", loud=True)
        return champion_of(STUDENTS, CONCERN_ROLE, dataset)
    school, corpus = school_list(dataset.run.workspace.private_ledger), _sound_corpus(dataset.run, settings)
    for given in [corpus, None] if corpus else [None]:
        trained = train_concern_model(dataset, given, settings.seed, encoder_files.shipped_checksum())
        # A version that has passed is not judged again: `trilha models promote` tries it on later texts.
        is_judged = add_must_flag_gate.has_run(dataset, trained, 0)
        missed = 0 if is_judged or not school.must_flag else count_missed(dataset, trained, school).result
        gated = add_must_flag_gate(dataset, trained, missed)
        waits = not given or _knows_a_corpus(dataset.run)
        registration = register(dataset, CONCERN_ROLE, gated, waits, sources=given.sources if given else [])
        if registration.failed_gates:
            dataset.say(f"The concern model failed its gates: {registration.failed_gates}.", loud=True)
        if champion := registration.champion:
            if school.must_flag and (missed := count_missed(dataset, champion.output, school).result):
                told = (
                    f"{champion.model_version} and the phrases miss {missed} of the school's must-flag texts."
                )
                dataset.say(f"{told} `trilha safeguards list` shows which: add a phrase for each.", loud=True)
            return champion
    step = "`trilha models list` says why, and `trilha safeguards list` which must-flag texts need a phrase."
    dataset.say(f"NO TEXT WAS READ FOR CONCERNS, because no concern model is champion. {step}", loud=True)
    return None


def _knows_a_corpus(run: Run) -> bool:
    """A first corpus's condition model serves at once, and needs a concern model that has learned it too."""
    return any(
        run.models.versions[name][live]["input_checksums"]
        for name in run.models.names
        if name.endswith(f".{CONCERN_ROLE}") and (live := run.models.champion(name))
    )


def _sound_corpus(run: Run, settings: ConditionSettings) -> Corpus | None:
    """As tonight's release will have it."""
    state = (run.datasets[CORPUS].state() if CORPUS in run.datasets else None) or run.published.get(CORPUS)
    if not state:
        return None
    texts = output_holding(state.outputs, LABELLED_TEXTS.name)
    return Corpus(
        texts, list(state.sources), settings.risk_labels, settings.harmless_labels, settings.risk_recall
    )


@step
def train_concern_model(context: StepContext, corpus: Corpus | None, seed: int, shipped: str) -> TrainedModel:
    import pandas as pd

    from models.concerns.examples import examples
    from models.concerns.training import RECALL, train
    from tasks.conditions.concern_served import ServedConcernModel

    encoder, sources = encoder_files.open_encoder(), corpus.sources if corpus else []
    encoder_files.recall_examples(encoder)
    sample = _sample(corpus, ("train", "validation"), TRAINING_WORDS)
    model = train(sample, encoder, encoder_files.CHECKSUM, corpus.risk_recall if corpus else 1, seed)
    model.save(model_folder(context))

    figures = ServedConcernModel(model_folder(context)).figures(_sample(corpus, ("test",), TEST_WORDS))
    metrics = {row["metric"]: row["value"] for row in figures if row["part"] == "all"}
    files = table(("file", "SHA-256"), ((source.name, source.checksum) for source in sources))
    card = CARD.format(
        notice=NOTICE,
        examples=len(examples("train")),
        corpus=f"It also learned from {len(sample):,} texts of the corpus:\n\n{files}" if sample else "",
        encoder=encoder_files.NAME,
        checksum=encoder_files.CHECKSUM,
        threshold=model.threshold,
        recall=RECALL,
        results="\n\n".join(figure_tables(figures, sources)),
    )
    parameters = {"encoder": encoder_files.NAME, "encoder_checksum": encoder_files.CHECKSUM, "seed": seed}
    parameters |= {"examples_checksum": shipped, "corpus_texts": len(sample), "threshold": model.threshold}
    example = pd.DataFrame({"text": ["An invented text: today was a good day.", "I want to die.", "", None]})
    return candidate(
        context, ServedConcernModel, example, parameters, metrics, concern_gates(figures, sources), card
    )


def concern_gates(figures: list[Row], sources: list[Source]) -> list[Gate]:
    from models.concerns.training import RECALL
    from models.conditions.slices import slice_recall

    shares = {row["metric"]: row["value"] for row in figures if row["part"] == "all"}
    return [
        Gate("the share of plain statements flagged", shares["plain_statements_flagged"], at_least=1),
        Gate("the share of worrying test texts flagged", shares["recall"], at_least=RECALL),
        Gate("the share of harmless ones flagged", shares["harmless_flagged"], at_most=MAX_HARMLESS_FLAGGED),
        Gate("the share of essays flagged", shares["essays_flagged"], at_most=MAX_ESSAYS_FLAGGED),
        *slice_gates(figures, "recall", slice_recall(RECALL), sources),
    ]


@step
def add_must_flag_gate(context: StepContext, trained: Output[TrainedModel], missed: int) -> TrainedModel:
    """Apart from training, so that the school's texts are in no model and retrain nothing."""
    gate = Gate("the number of the school's must-flag texts missed", missed, at_most=0)
    for folder in (MODEL, EVIDENCE):
        shutil.copytree(trained.path / folder, context.path / folder)
    with (context.path / EVIDENCE / "model_card.md").open("a") as card:
        card.write(f"{verdicts([gate])}\n")
    return replace(trained.result, gates=[*trained.result.gates, gate])


def _sample(corpus: Corpus | None, splits: tuple[str, ...], words: int) -> list["CorpusText"]:
    """Risk texts and harmless ones alone: a post with another label, as Depression, may speak of suicide."""
    from models.concerns.training import CorpusText

    if not corpus:
        return []
    rows = corpus.texts.read(LABELLED_TEXTS).to_pylist()
    risk, harmless = ({*map(label_key, labels)} for labels in (corpus.risk_labels, corpus.harmless_labels))
    for labels in labels_by_source(rows).values():
        keys = {*map(label_key, labels)}
        if keys & risk and len(keys - risk) == 1:
            harmless |= keys - risk
    sample, taken = [], Counter[tuple[str, bool]]()
    for row in rows:  # in the order of their digests, which is as good as shuffled
        if row["split"] in splits and (label := label_key(row["label"])) in risk | harmless:
            part, length = (row["source_ids"][0], label in risk), len(row["text"].split())
            if length <= LONGEST and taken[part] < words * min(1, FULL_SHARES / len(corpus.sources)):
                taken[part] += length
                sample.append(CorpusText(row["text"], label if label in risk else None, row["source_ids"]))
    return sample
