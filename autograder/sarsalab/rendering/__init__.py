"""Renders a `Result` as plain text, HTML and SVG."""
