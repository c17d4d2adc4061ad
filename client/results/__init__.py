"""What a command keeps of its results: the journal, their provenance and failures."""
