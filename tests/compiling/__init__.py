"""The compiler as a whole: its flags, its workers, its passes and its targets."""
