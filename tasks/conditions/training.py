"""Train the text model, gate it on test texts, and publish the champion's figures."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tasks.conditions.figures import slice_gates
from tasks.conditions.settings import ConditionSettings
from tasks.registry.candidate import Champion, Gate, TrainedModel, candidate, evidence_folder, model_folder
from tasks.registry.register import register
from tasks.runtime.context import StepContext
from tasks.runtime.fingerprint import fingerprint
from tasks.runtime.run import DatasetRun
from tasks.runtime.step import step
from warehouse.errors import InputError
from warehouse.schema.conditions import CONFUSION, LABELLED_TEXTS, METRICS, ROLE
from warehouse.sources.inbox import checksum
from warehouse.sources.texts import label_key
from warehouse.store.manifest import Source
from warehouse.store.outputs import Output
from warehouse.store.workspace import Workspace

if TYPE_CHECKING:
    from models.conditions.encoder import Encoder
    from models.conditions.training import Examples
    from models.estimates import Estimate

FOLDER = "inbox/texts/labelled"
REFERENCE = "reference.json"
WATCHED = {"word_count": "length", "familiarity": "vocabulary", "risk": "risk"}
MIN_HELD_OUT = 10
MIN_GAIN, MAX_OTHERS_FLAGGED = 0.15, 0.7


@dataclass(frozen=True)
class EncoderSource:
    identity: str
    """A hub's name for the model, or a digest of a folder's content."""
    location: str = field(compare=False)


def find_encoder(workspace: Workspace, settings: ConditionSettings) -> EncoderSource | None:
    if not settings.encoder or settings.model not in ("best", "encoder"):
        return None
    folder = workspace.root / Path(settings.encoder).expanduser()
    if not folder.is_dir():
        return EncoderSource(settings.encoder, settings.encoder)
    checksums = {file.name: checksum(file) for file in folder.iterdir() if file.is_file()}
    return EncoderSource(f"a folder with the digest {fingerprint(checksums)}", str(folder))


def register_screener(dataset: DatasetRun, trained: Output[TrainedModel]) -> Champion:
    registration = register(dataset, ROLE, trained, waits_for_review=not _is_upgrade(dataset, trained.result))
    failed = f"the text model failed its gates: {registration.failed_gates}."
    if registration.champion is None:
        cause = failed if registration.failed_gates else "the text model's champion was withdrawn."
        step = (
            "Add labelled texts, or check their labels."
            if registration.failed_gates
            else "Type `trilha models promote`."
        )
        raise InputError(FOLDER, cause, f"{step} Until there is a champion, students' texts get no label.")
    if registration.failed_gates:
        dataset.say(f"{registration.champion.model_version} still serves, because {failed}", loud=True)
    return registration.champion


def _is_upgrade(dataset: DatasetRun, trained: TrainedModel) -> bool:
    """Whether this is the champion, from the same files and settings, but now able to tell an essay."""
    models, checksums = dataset.run.models, {source.checksum for source in dataset.sources}
    for name in dataset.published.champions if dataset.published else ():
        if (live := models.champion(name)) and "thresholds" not in models.versions[name][live]["parameters"]:
            entry = models.versions[name][live]
            settings = entry["parameters"].keys() & ConditionSettings.model_fields.keys()
            is_alike = all(entry["parameters"][key] == trained.parameters[key] for key in settings)
            return is_alike and {*entry["input_checksums"].values()} == checksums
    return False


@step
def train_screener(
    context: StepContext,
    corpus: Output,
    sources: list[Source],
    settings: ConditionSettings,
    source: EncoderSource | None,
    _shipped: str,
) -> TrainedModel:
    import pandas as pd

    from models.conditions import drift, training
    from models.conditions.features import text_frequency
    from models.conditions.genre_fitting import fit_genre
    from models.conditions.slices import slice_recall
    from tasks.conditions import card
    from tasks.conditions.served import Evaluation, ServedScreener, headline

    examples, sizes = _examples(corpus)
    risk_labels = _risk_labels(context, examples, settings)
    kinds = {"linear", "lstm", "encoder"} if settings.model == "best" else {settings.model}
    # First, so that a wrong name stops the run before anything is trained.
    encoder = _encoder(source.location, len(examples.names)) if source else None

    frequency, fitted = text_frequency(examples.texts), {}
    if not frequency.max() >= 3:
        raise InputError(
            FOLDER, "the texts have no words in common.", "Check that the text column holds the texts."
        )
    if "linear" in kinds:
        fitted["linear"] = training.train_linear(examples, frequency, settings.seed)
    if "lstm" in kinds:
        fitted["lstm"] = training.train_lstm(examples, settings.lstm_stop_words, settings.seed)
    if encoder:
        rate = settings.encoder_learning_rate
        fitted["encoder"] = training.train_encoder(
            examples, encoder, settings.encoder_epochs, rate, settings.seed
        )
    teams = [{kind: member} for kind, member in fitted.items()]
    if {"linear", "encoder"} <= fitted.keys():
        teams.append({kind: fitted[kind] for kind in ("linear", "encoder")})
    candidates = [
        training.make_candidate(team, examples, frequency, risk_labels, settings.risk_recall)
        for team in teams
    ]
    chosen = training.choose(candidates, settings.risk_recall)
    genre = fit_genre(examples.texts, examples.labels, examples.folds(settings.seed))
    chosen = replace(chosen, screener=replace(chosen.screener, genre=genre))
    chosen.screener.save(model_folder(context))

    # The choice is made. Only now are test texts read.
    evaluation = Evaluation(chosen.screener, corpus)
    figures = evaluation.figures()
    results = headline(figures)
    labelled = evaluation.screening.abstain_reason == ""
    watched = {
        name: getattr(evaluation.screening, name)[labelled if name == "risk" and labelled.any() else ...]
        for name in WATCHED
    }
    reference = {
        "texts": len(evaluation.rows),
        "profiles": {name: drift.profile(v) for name, v in watched.items()},
    }
    (model_folder(context) / REFERENCE).write_text(json.dumps(reference))

    metrics: dict[str, float] = {}
    for one in candidates:
        kind = one.screener.kind.replace("+", "_")
        metrics |= {f"validation_log_loss.{kind}": one.log_loss, f"validation_macro_f1.{kind}": one.macro_f1}
    for name, (value, low, high) in results.items():
        metrics |= {name: value} if "." in name else {name: value, f"{name}_low": low, f"{name}_high": high}
    card.write_evidence(evidence_folder(context), chosen.screener.kind, evaluation, figures, ())
    if "lstm" in fitted:
        paper = Evaluation(next(one.screener for one in candidates if one.screener.kind == "lstm"), corpus)
        card.write_evidence(
            evidence_folder(context), "lstm", paper, paper.figures(("all", "label")), fitted["lstm"].curves
        )

    gates = _gates(results, chosen.threshold_texts, settings.risk_recall)
    gates += slice_gates(figures, "risk_recall", slice_recall(settings.risk_recall), sources)
    parameters = settings.model_dump(mode="json") | {
        "encoder": source and source.identity,
        "chosen": chosen.screener.kind,
        "threshold": chosen.screener.threshold,
        "thresholds": chosen.screener.thresholds,
    }
    parameters |= {"risk_labels": risk_labels, **{f"{split}_texts": size for split, size in sizes.items()}}
    text = card.model_card(chosen, candidates, evaluation, figures, sizes, sources, settings)
    example = pd.DataFrame({"text": ["An invented text: today was a good day.", "", None]})
    return candidate(context, ServedScreener, example, parameters, metrics, gates, text)


@step
def measure_champion(
    context: StepContext, corpus: Output, champion: Champion, risk_labels: tuple[str, ...]
) -> None:
    from models.conditions.screener import Screener
    from tasks.conditions.served import Evaluation

    evaluation, version = (
        Evaluation(Screener.load(champion.folder), corpus),
        {"model_version": champion.model_version},
    )
    if evaluation.rows:
        context.write(METRICS, [row | version for row in evaluation.figures()])
        context.write(CONFUSION, [row | version for row in evaluation.confusion()])
    wanted = {*map(label_key, risk_labels)} & {
        *map(label_key, corpus.read(LABELLED_TEXTS, ["label"])[0].unique().to_pylist())
    }
    if wanted != {*map(label_key, evaluation.screener.risk_labels)}:
        flagged = ", ".join(evaluation.screener.risk_labels)
        context.say(
            f"The champion still flags {flagged}. A new risk_labels takes effect when its model is promoted.",
            loud=True,
        )
    if not evaluation.screener.genre:
        told = "The champion cannot tell essays from its corpus, so it labels and flags many."
        context.say(f"{told} Promote a newer version.", loud=True)


def _examples(corpus: Output) -> tuple["Examples", dict[str, int]]:
    from models.conditions.training import Examples

    rows = corpus.read(LABELLED_TEXTS).to_pylist()
    sizes = {
        split: sum(row["split"] == split for row in rows)
        for split in ("train", "validation", "test", "unused")
    }
    if min(sizes["train"], sizes["validation"], sizes["test"]) < MIN_HELD_OUT:
        groups_found = len({row["family_id"] for row in rows})
        raise InputError(
            FOLDER,
            f"its {len(rows):,} distinct texts form {groups_found:,} groups of near duplicates "
            "or of one author, too few to hold some out for validation and testing.",
            "Add texts that differ from these, by more authors.",
        )
    rows = [row for row in rows if row["split"] in ("train", "validation")]
    texts, labels, groups, splits, sources = (
        [row[name] for row in rows] for name in ("text", "label", "family_id", "split", "source_ids")
    )
    names, positions = np.unique(labels, return_inverse=True)
    group = np.unique(groups, return_inverse=True)[1]
    return Examples(texts, positions, names.tolist(), group, np.array(splits) == "validation", sources), sizes


def _risk_labels(context: StepContext, examples: "Examples", settings: ConditionSettings) -> list[str]:
    from models.conditions.calibration import texts_needed

    wanted = {label_key(label): label for label in settings.risk_labels}
    setting = "risk_labels under [conditions] in trilha.toml"
    found = [name for name in examples.names if wanted.pop(label_key(name), None)]
    if not found or len(found) == len(examples.names):
        raise InputError(
            FOLDER,
            f"{'every one' if found else 'none'} of its labels ({', '.join(examples.names)}) "
            f"is a risk label ({', '.join(settings.risk_labels)}), "
            f"so the model would flag {'everyone' if found else 'no one'}.",
            f'Which labels mean risk? Set {setting}, as in risk_labels = ["{examples.names[-1]}"].',
        )
    if wanted:
        context.say(f"The corpus has no label {', '.join(wanted.values())}. Check {setting}.", loud=True)
    sizes = Counter(examples.names[label] for label in examples.labels)
    needed = texts_needed(settings.risk_recall)
    if sizes[rarest := min(found, key=sizes.__getitem__)] < needed:
        raise InputError(
            FOLDER,
            f"{sizes[rarest]} texts outside the test split have the label {rarest}, "
            f"and promising {settings.risk_recall:.0%} recall takes {needed}.",
            "Add texts with that label, or lower risk_recall under [conditions] in trilha.toml.",
        )
    return found


def _encoder(source: str, labels: int) -> "Encoder":
    from models.conditions.encoder import Encoder

    try:
        return Encoder(source, labels)
    except ModuleNotFoundError:
        step = 'Install it with `pip install ".[encoder]"`, or remove conditions.encoder.'
        raise InputError("trilha.toml", "an encoder needs transformers.", step) from None
    except (OSError, ValueError) as error:
        cause = f"the encoder {source} could not be loaded: {str(error).strip().splitlines()[0]}"
        step = "Check the name and the connection, or name a folder that `save_pretrained` wrote."
        raise InputError("trilha.toml", cause, step) from None


def _gates(results: dict[str, "Estimate"], threshold_texts: int, recall: float) -> list[Gate]:
    """A figure that the test texts cannot give fails its gate."""
    from models.conditions.calibration import texts_needed

    gain = results["macro_f1"][0] - results["baseline_macro_f1"][0]
    highest_recall = results["risk_recall"][2] if "risk_recall" in results else 0
    others_flagged = results["others_flagged"][0] if "others_flagged" in results else 1
    return [
        Gate("macro-F1 above always naming the commonest label", gain, at_least=MIN_GAIN),
        Gate("held-out risk texts behind the threshold", threshold_texts, at_least=texts_needed(recall)),
        Gate("the high end of the recall of risk texts", highest_recall, at_least=recall),
        Gate("the share of other texts flagged", others_flagged, at_most=MAX_OTHERS_FLAGGED),
    ]
