"""Results as terminal text, JSON, Markdown, CSV and HTML."""
