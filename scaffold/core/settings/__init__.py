"""Every setting: declared, layered, checked, and read from or written to TOML."""
