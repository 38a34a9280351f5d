import pytest
from pydantic import BaseModel, ConfigDict, Field

from warehouse.errors import InputError
from warehouse.sources.files.toml import read_toml


class Teaching(BaseModel):
    model_config = ConfigDict(extra="forbid")
    target_success: float = Field(0.6, le=1)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")
    school: str
    teaching: Teaching = Teaching()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding(tmp_path, encoding):
    (tmp_path / "a").write_bytes('school = "São João"\r\n'.encode(encoding))
    assert read_toml(tmp_path / "a", "a.toml", Settings).school == "São João"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('shcool = "a"', "shcool is not a known key.\nDid you mean school?"),
        ('school = "a"\n[teaching]\ntarget_sucess = 1', "Did you mean teaching.target_success?"),
        ('school = "a"\ntarget_success = 1', "Did you mean teaching.target_success?"),
        ('school = "a"\nzzz = 1', "The keys here are school, teaching."),
        ('school = "a"\n[teaching]\ntarget_success = 2', "teaching.target_success: input should be less"),
        ("", "school is missing"),
        ("school = a", "line 1, column 10"),
    ],
)
def test_errors_name_the_key(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError) as refused:
        read_toml(tmp_path / "a", "a.toml", Settings)
    assert message in str(refused.value)
