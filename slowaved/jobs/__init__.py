"""The scheduler, and one module per job."""
