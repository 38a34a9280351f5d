"""The registered model: answers in; traits, relevance and recommendations out."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from safetensors.numpy import load_file

from models.boltzmann.fitted import FittedMachine, predict_held_out, share_right
from models.boltzmann.layers import DeepMachine
from models.irt.items import ItemParameters
from models.recommender.ranking import Policy, RankedLists
from models.recommender.recommender import ItemBank, Recommender, on_curves
from tasks.exams.measurement.steps import score_shard
from tasks.exams.teaching import item_bank
from tasks.exams.teaching.responses import draw_sample
from tasks.exams.teaching.settings import TeachingSettings
from tasks.exams.teaching.train import SUMMARY, WEIGHTS
from tasks.registry.candidate import Estimate
from warehouse.exams.assessment import MANIFEST, Assessment
from warehouse.store import Output


class ServedRecommender:
    def __init__(self, folder: Path, bank: Path | None = None) -> None:
        """An older version may hold items since reserved, mistrusted or rekeyed: `bank` is today's."""
        self.summary = json.loads((folder / SUMMARY).read_text())
        self.assessment_id, self.areas = self.summary["assessment_id"], self.summary["areas"]
        self.fitted = FittedMachine.from_arrays(load_file(folder / WEIGHTS), self.summary["names"])
        self.own = len(self.fitted.respondents)
        self.items: list[dict[str, Any]] = pq.ParquetFile(folder / item_bank.FILE).read().to_pylist()
        # A mock exam's item answers to its ENEM year as well as to the mock's own name.
        self.index = {
            (item[name], item["item_id"]): index
            for name in ("paper", "item_assessment_id")
            for index, item in enumerate(self.items)
            if item[name]
        }
        if bank:
            today = {_name(item): item for item in pq.ParquetFile(bank).read().to_pylist()}
            for item in self.items:
                now = today.get(_name(item), {})
                item |= {key: now[key] for key in ("answer_key", "repaired_key") if now}
                for flag in ("is_candidate", "is_reviewable"):
                    item[flag] &= now.get(flag, False)

    @cached_property
    def recommender(self) -> Recommender:
        items, settings = self.items, self.summary["settings"]
        # An item of no known skill is a skill of its own.
        skills = [(item["area"], item["skill"] or index) for index, item in enumerate(items)]
        codes = {skill: code for code, skill in enumerate(dict.fromkeys(skills))}
        known = ItemBank(
            area=np.array([self.areas.index(item["area"]) for item in items]),
            skill=np.array([codes[skill] for skill in skills]),
            params=ItemParameters.from_rows([[item[name] for name in "abc"] for item in items]),
            **{
                name: np.array([item[name] for item in items])
                for name in ("language", "is_candidate", "is_reviewable")
            },
        )
        policy = Policy(settings["target_success"], settings["delta"], settings["list_length"])
        return Recommender(self.fitted, known, policy)

    @cached_property
    def described(self) -> list[dict[str, Any]]:
        """The catalogue's rows, with what the fit adds to them."""
        by_curve, misses = (
            on_curves(self.fitted, self.recommender.bank.params),
            self.fitted.relevance.of_a_miss,
        )
        return [
            item
            | {
                "item": index,
                "basis": "curve"
                if by_curve[index]
                else "neighbours"
                if self.fitted.respondents[index]
                else "machine",
                "miss_relevance": float(misses[index]) if index < self.own else None,
            }
            for index, item in enumerate(self.items)
        ]

    def columns(self, assessment: Assessment) -> np.ndarray:
        """(items,): where each of the assessment's items is in this model, or -1."""
        return np.array([self.index.get((self.assessment_id, name), -1) for name in assessment.items.item_id])

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One row in for each answer, oldest first, and one out for each student."""
        correct, later, students = self._sheets(frame)
        result = self.recommender.recommend(correct, np.arange(self.own), later)
        relevance, bias_share = self.fitted.relevance.explain(correct, result.overall)
        return pd.DataFrame(
            {
                "student_id": students,
                "overall": result.overall.astype(float),
                "traits": result.traits.tolist(),
                "abilities": [
                    [
                        {"area": area, "ability": float(at)}
                        for area, at in zip(self.areas, row, strict=True)
                        if at == at
                    ]
                    for row in result.theta
                ],
                "bias_share": bias_share,
                "relevance": [
                    [
                        {"item_id": self.items[item]["item_id"], "relevance": float(row[item])}
                        for item in np.flatnonzero(seen)
                    ]
                    for row, seen in zip(relevance, correct >= 0, strict=True)
                ],
                "recommendations": [self._list(result.lists, student) for student in range(len(students))],
            }
        )

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        folder = next(output.path for output in outputs if (output.path / MANIFEST).exists())
        assessment = Assessment(folder)
        columns = self.columns(assessment)
        keys = {item: self.items[at]["repaired_key"] for item, at in enumerate(columns) if at >= 0}
        marked = assessment.with_keys({item: key for item, key in keys.items() if key})
        scores = [output for output in outputs if output.step == score_shard.name]
        # The default size, so that every version is judged on the same students.
        answers, items, is_held_out = draw_sample(marked, TeachingSettings().sample_size, scores)
        correct = np.full((len(answers), self.own), -1, np.int8)
        correct[:, columns[items][columns[items] >= 0]] = answers[:, columns[items] >= 0]
        if not (correct[is_held_out] >= 0).any():
            return {}
        area = self.recommender.bank.area[: self.own]
        predicted = predict_held_out(
            self.fitted, correct[is_held_out], area, share_right(correct[~is_held_out])
        )
        names = {
            "machine": "log_loss",
            "neighbours": "neighbours_log_loss",
            "item_mean": "item_mean_log_loss",
        }
        return {name: predicted.log_loss(predictor) for predictor, name in names.items()}

    def get_raw_model(self) -> DeepMachine:
        """MLflow's name for the model within: here the paper's two layers, to sample from."""
        return DeepMachine.from_machine(self.fitted.machine, self.fitted.axes.overall)

    def example(self) -> pd.DataFrame:
        """An invented student, who gets every other one of a few items right."""
        items = [self.items[index]["item_id"] for index in np.flatnonzero(self.fitted.respondents)[::3][:40]]
        rows = [(item, number % 2) for number, item in enumerate(items)] * 2
        return pd.DataFrame(
            {
                "student_id": "example",
                # An empty cell makes the column optional in the model's signature.
                "item_assessment_id": [None] * len(items) + [self.assessment_id] * len(items),
                "item_id": [item for item, _ in rows],
                "correct": [right for _, right in rows],
            }
        )

    def _sheets(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        frame = frame.dropna(subset="correct")
        if not len(frame) or not frame["correct"].isin([0, 1]).all() or frame["student_id"].isna().any():
            raise ValueError("Give at least one answer. Each needs a student_id, and `correct` as 0 or 1.")
        owners = frame.get("item_assessment_id", pd.Series(None, frame.index, object)).fillna(
            self.assessment_id
        )
        names = list(zip(owners, frame["item_id"].astype(str), strict=True))
        if unknown := sorted(set(names) - self.index.keys()):
            raise ValueError(
                f"{len(unknown)} items are not in this model, such as {unknown[0]}. Leave them out."
            )
        student, students = pd.factorize(frame["student_id"])
        answers = latest(
            np.column_stack([student, [self.index[name] for name in names], frame["correct"].astype(int)])
        )
        correct = np.full((len(students), self.own), -1, np.int8)
        own = answers[answers[:, 1] < self.own]
        correct[own[:, 0], own[:, 1]] = own[:, 2]
        return correct, answers[answers[:, 1] >= self.own], students

    def _list(self, lists: RankedLists, student: int) -> list[dict[str, Any]]:
        shown = ("item_assessment_id", "item_id", "area", "skill", "year", "colour", "place", "basis")
        return [
            {
                "rank": rank,
                "kind": "review" if item == because else "practice",
                **{name: self.described[item][name] for name in shown},
                "expected_success": round(float(success), 3),
                "because_item_id": self.items[because]["item_id"] if because >= 0 else None,
                "relevance": self.described[because]["miss_relevance"] if because >= 0 else None,
                "is_widened": bool(is_widened),
            }
            for rank, (item, because, success, is_widened) in enumerate(
                zip(*(each[student] for each in lists), strict=True), 1
            )
            if item >= 0
        ]


def latest(answers: np.ndarray) -> np.ndarray:
    """Of (student, item, right) rows, oldest first, the last for each student and item, in their order."""
    _, last = np.unique(answers[::-1, :2], axis=0, return_index=True)
    return answers[::-1][last]


def _name(item: dict[str, Any]) -> tuple[str, str]:
    return item["item_assessment_id"], item["item_id"]
