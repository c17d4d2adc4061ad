"""Which streams are admitted, and whose frames run next."""
