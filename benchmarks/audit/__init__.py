"""The audit: plant a known truth in real text, run the commands, and judge every finding."""
