"""A config as the user writes it, and the plan that it resolves to."""
