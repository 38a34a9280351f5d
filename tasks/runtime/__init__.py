"""What every pipeline is built from: a run, its steps, and loading, checking, publishing and undoing."""
