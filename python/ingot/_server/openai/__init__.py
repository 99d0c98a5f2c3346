"""The part of OpenAI's API that is about text."""
