"""A result as text, Markdown, HTML, JSON and CSV, and a saved summary read back."""
