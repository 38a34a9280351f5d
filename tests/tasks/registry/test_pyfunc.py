import json

import pytest

from tasks.exams.measurement.model import IrtModel
from tasks.exams.measurement.served import ServedIrtModel
from tasks.registry.pyfunc import KINDS, POINTER, RELEASED_POINTERS, load_served
from warehouse.errors import InputError


def test_a_model_of_the_first_release_is_found_under_its_old_class_name(tmp_path):
    IrtModel().save(tmp_path)
    pointer = {"module": "tasks.exams.measurement.served", "class": "MeasurementModel"}
    (tmp_path / POINTER).write_text(json.dumps(pointer))
    assert isinstance(load_served(tmp_path), ServedIrtModel)
    assert set(RELEASED_POINTERS.values()) <= set(KINDS)


@pytest.mark.parametrize("pointer", [{"module": "pathlib", "class": "Path"}, {"kind": "pathlib:Path"}, {}])
def test_a_stored_file_cannot_name_other_code(tmp_path, pointer):
    (tmp_path / POINTER).write_text(json.dumps(pointer))
    with pytest.raises(InputError, match="kind of model"):
        load_served(tmp_path)
