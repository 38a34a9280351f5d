"""A school's own tests, its mock exams and its pupils' practice."""
