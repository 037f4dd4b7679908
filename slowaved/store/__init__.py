"""The SQLite file: opening it, its schema, transactions and backups."""
