"""Clinical impact: whether a case has a pet, animal injury, food or nosocomial finding."""
