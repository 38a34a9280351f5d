"""The [conditions] table of `trilha.toml`."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tasks.settings import SettingsSection


class ConditionSettings(SettingsSection):
    risk_labels: tuple[str, ...] = Field(
        ("Suicidal",), min_length=1, description="The corpus's labels that send a text to review."
    )
    # At their defaults these two stay out of the settings' fingerprint, which stored rollbacks hold.
    harmless_labels: tuple[str, ...] = Field(
        ("Normal",),
        exclude_if=lambda labels: labels == ("Normal",),
        description="The corpus's labels whose texts the concern model learns to leave alone.",
    )
    concern_model: bool = Field(
        True,
        exclude_if=bool,
        description="false is far faster, but leaves only phrases and the corpus's model to flag.",
    )
    risk_recall: float = Field(
        0.95, ge=0.5, lt=1, description="The share of each risk label's texts to flag, with 95% confidence."
    )
    model: Literal["best", "linear", "lstm", "encoder"] = Field(
        "best",
        description="linear, lstm or encoder; or best, which trains each and chooses on validation texts.",
    )
    encoder: str | None = Field(
        None,
        description="A Hugging Face model's name (it is downloaded), or a folder. Needs the encoder extra.",
    )
    encoder_epochs: int = Field(3, ge=1, description="Passes over the corpus when fine-tuning.")
    encoder_learning_rate: float = Field(1e-4, gt=0, description="For a model of BERT's size, try 3e-5.")
    lstm_stop_words: tuple[str, ...] = Field((), description="Words that the LSTM leaves out.")
    seed: int = Field(
        0, ge=0, description="Of training. It does not move a text to another side of the split."
    )

    def of_training(self) -> Self:
        """Less what cannot change the condition model. `find_encoder` gives the encoder by its content."""
        unused = ("encoder", "harmless_labels", "concern_model")
        return self.model_copy(update={name: type(self).model_fields[name].default for name in unused})

    @field_validator("risk_labels", "harmless_labels", mode="before")
    @classmethod
    def _as_texts(cls, labels: Any) -> Any:
        """`risk_labels = 1` means what it seems to."""
        labels = labels if isinstance(labels, list | tuple) else [labels]
        return [str(label) if isinstance(label, int) else label for label in labels]

    @model_validator(mode="after")
    def _has_its_encoder(self) -> Self:
        if self.model == "encoder" and not self.encoder:
            raise ValueError('model = "encoder" needs the setting encoder, a model\'s name or folder')
        return self
