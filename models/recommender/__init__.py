"""Which items each student should review and practise."""
